from simstudy.cli.main import main

main()
