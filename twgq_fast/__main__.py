from twgq_fast.cli import main

main()
