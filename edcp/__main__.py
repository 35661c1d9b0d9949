from edcp.cli.main import main

main()
