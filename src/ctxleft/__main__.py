from ctxleft.cli import main

main()
