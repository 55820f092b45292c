"""One KFP component a file. Each reads artifacts, calls the library and writes artifacts."""
