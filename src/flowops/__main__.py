from flowops.cli.main import main

main(prog_name="flowops")
