from excessrisk.cli import main

main(prog_name="excessrisk")
