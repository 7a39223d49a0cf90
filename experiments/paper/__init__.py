"""The figures and tables of Skribtsov and Surikov's paper."""
