from simstudy.commands.main import main

main()
