"""The docs' tables of a pipeline's tables and registers, made from their declarations."""


def tables_text(tables):
    rows = (f"| {table:d} | {table.title} | {table.purpose} |" for table in tables)
    return "\n".join(["| Table | Name | Purpose |", "|---|---|---|", *rows])


def registers_text(registers):
    def place(bits):
        return bits.field.name + str(bits).removeprefix(bits.field.nxm_name).removesuffix("[]")

    rows = (f"| `{place(bits)}` | {bits.name} | {bits.purpose} |" for bits in registers)
    return "\n".join(["| Bits | Name | Purpose |", "|---|---|---|", *rows])
