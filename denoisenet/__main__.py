from denoisenet.cli.main import main

main()
