from askahead.cli.app import main

main()
