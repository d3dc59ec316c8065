"""`python -m ryu_apps.cli`"""

from ryu_apps.cli import main

main(prog_name="ryushift")
