"""One table, written as people and programs write it. Each form takes ({header: values}, path) and returns a source."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
from astropy.table import Table


def rows(table):
    return [list(table), *zip(*(np.asarray(values).tolist() for values in table.values()), strict=True)]


def text(separator=",", *, comma=False, encoding="utf-8", end="\n", above="", mark="", gap="", tail="", quote=False):
    def write(table, path):
        header, *body = rows(table)
        body = [[str(x).replace(".", ",") if comma and isinstance(x, float) else x for x in row] for row in body]
        out = io.StringIO()
        quoting = csv.QUOTE_ALL if quote else csv.QUOTE_MINIMAL
        csv.writer(out, delimiter=separator, lineterminator="\n", quoting=quoting).writerows([header, *body])
        lines = out.getvalue().replace("\n", f"{tail}\n{gap}")
        path.write_bytes((above + mark + lines).replace("\n", end).encode(encoding))
        return path

    return write


def aligned(table, path):
    path.write_text("".join("".join(f"{x:>28}" for x in row) + "\n" for row in rows(table)), encoding="utf-8")
    return path


def vizier(table, path, units=None):
    header, *body = rows(table)
    lines = [header, [(units or {}).get(name, " ") for name in header], ["-" * 8] * len(header), *body]
    preamble = "#\n#   VizieR Astronomical Server\n#Title: a table\n"
    preamble += "".join(f"#Column\t{name}\t(F9.5)\tThe {name}\t[ucd=meta.id]\n" for name in header) + "\n"
    path.write_text(preamble + "".join("\t".join(f"{x:>8}" for x in row) + "\n" for row in lines), encoding="utf-8")
    return path


def cds(table, path, units=None, inline=False):
    rule = "-" * 80 + "\n"
    readme = f"Byte-by-byte Description of file: {path.name}\n{rule}   Bytes Format Units Label Explanations\n{rule}"
    for at, (name, values) in enumerate(table.items()):
        kind = "A26" if isinstance(values[0], str) else "E26.17"
        readme += f"{28 * at + 1:4}-{28 * at + 26:3} {kind} {(units or {}).get(name, '---')} {name} Its meaning\n"
    body = "".join("  ".join(f"{x:>26}" for x in row) + "\n" for row in rows(table)[1:])
    path.write_text(readme + rule + body if inline else body, encoding="utf-8")
    if not inline:
        path.with_name("ReadMe").write_text(readme + rule)
    return path


def astropy(format):
    def write(table, path, units=None):
        table = Table(table, units=units)
        for column in table.itercols():
            if format in ("fits", "votable") and column.dtype.kind == "U":
                table[column.name] = [name.encode("ascii", "replace").decode() for name in column]
        table.write(path, format=format, overwrite=True)
        return path

    return write


def xlsx(table, path):
    book = openpyxl.Workbook()
    book.active.append(["Notes, on a sheet of their own"])
    sheet = book.create_sheet("Data")
    for row in [["A title"], [], *rows(table), [], [None, None]]:
        sheet.append([None, *row])
    for row in sheet.iter_rows():
        for cell in row:
            if cell.data_type == "f":
                cell.data_type = "s"
    book.save(path)
    return path


def pandas_parquet(table, path):
    pd.DataFrame(table).to_parquet(path)
    return path


def pandas_csv(table, path):
    pd.DataFrame(table).to_csv(path)
    return path


def arrow(table, _, units=None):
    table, units = pyarrow.table(table), units or {}
    fields = [field.with_metadata({"unit": units.get(field.name, "")}) for field in table.schema]
    return table.cast(pyarrow.schema(fields))


def gzipped(table, path):
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(text()(table, path).read_bytes()))
    return packed


FORMS = {
    "comma": text(),
    "semicolon": text(";"),
    "tab": text("\t"),
    "space": text(" "),
    "bar": text("|"),
    "aligned": aligned,
    "quoted": text(quote=True),
    "decimal-comma": text(";", comma=True),
    "decimal-comma-tab": text("\t", comma=True),
    "decimal-comma-space": text(" ", comma=True),
    "decimal-comma-quoted": text(comma=True),
    "utf-8-mark": text(encoding="utf-8-sig"),
    "utf-16": text("\t", encoding="utf-16", end="\r\n"),
    "utf-16-big-endian": text(above="\ufeff", encoding="utf-16-be"),
    "windows-1252": text(";", encoding="cp1252", above="Données à 2500 Å\n"),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "empty-rows": text(gap="\n,,,\n  \n"),
    "trailing-separator": text(";", tail=";"),
    "title": text(above="Sample of 12 objects; z, distance and more\nVersion 2, 2020\n\n"),
    "title-spaces": text(" ", above="Table 3: 2421 quasars to z 7.5\n"),
    "comments": text(above='# z logFUV distance\n# a 5" aperture\n', gap="# a remark, between rows\n"),
    "hash-header": text(mark="#"),
    "hash-space-header": text(" ", above="# Made by a script\n", mark="# "),
    "hash-tab-header": text("\t", mark="# "),
    "pandas-csv": pandas_csv,
    "gzip": gzipped,
    "vizier": vizier,
    "cds": cds,
    "mrt": lambda table, path: cds(table, path, inline=True),
    "fits": astropy("fits"),
    "ecsv": astropy("ascii.ecsv"),
    "votable": astropy("votable"),
    "parquet": astropy("parquet"),
    "pandas-parquet": pandas_parquet,
    "xlsx": xlsx,
    "pandas": lambda table, _: pd.DataFrame(table),
    "pandas-indexed": lambda table, _: pd.DataFrame(table).set_index(next(iter(table))),
    "pandas-strings": lambda table, _: pd.DataFrame(table).astype(str),
    "arrow": arrow,
    "astropy": lambda table, _: Table(table),
    "records": lambda table, _: Table(table).as_array(),
    "dict": lambda table, _: table,
}
