from ngramkit.cli import main

main()
