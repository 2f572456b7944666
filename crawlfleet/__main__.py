from crawlfleet.cli.main import main

main()
