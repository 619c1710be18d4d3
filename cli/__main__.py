from segtrain_cli.main import main

main()
