"""Any bytes give a site or a ValueError."""

import gzip
import io
import struct
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse

import d2dopt as d2d

GAIN = np.array([[1e-6, 1e-9], [1e-9, 1e-6]])
RADIO = {"power_dbm": 0, "noise_dbm": -100}
PLACED, HEARD = RADIO | {"channel": d2d.PowerLaw()}, {"noise_dbm": -100, "missing_dbm": -105}
LINKS = RADIO | {"between": "links", "rows": "receivers"}
TRACE = b'{"channels": [11]}\ndatetime,src,dst,channel,mean_rssi,pdr\n2018-01-11,0,1,11,-69.9,1.0\n,1,2,11,-70,0\n'


def written(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def workbook(cells):
    book = openpyxl.Workbook()
    for place, value in cells.items():
        book.active[place] = value
    return written(book.save)


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


SAMPLES = {
    "devices.csv": (b"name,x,y,lat,lon,power,role\na,0,0,47,8,3,tx\nb,0,11.1,47.0001,8,,rx\n", PLACED),
    "links.txt": (b"tx;rx;tx_x;tx_y;rx_x;rx_y;weight;demand\na;b;0;0;1.200,5;0;2;1\n", PLACED),
    "rssi.csv": (b",a,b,c\na,,-60,-70\nb,-61,,\nc,-80,-90,\n", HEARD | {"rows": "receivers"}),
    "loss.txt": (b"50 60 70\n61 50 80\n71 81 50\n", LINKS | {"holds": "loss_db"}),
    "trace.k7": (TRACE, HEARD),
    "trace.k7.gz": (gzip.compress(TRACE, mtime=0), HEARD),
    "a.npy": (written(np.save, GAIN), LINKS),
    "a.npz": (written(np.savez, H=np.stack([GAIN] * 3)), LINKS | {"index": 1}),
    "a.mat": (written(scipy.io.savemat, {"H": GAIN * 1j, "n": 2}), LINKS | {"holds": "amplitude"}),
    "sparse.mat": (written(scipy.io.savemat, {"H": scipy.sparse.csc_array(GAIN)}), LINKS),
    "packed.mat": (written(scipy.io.savemat, {"H": GAIN}, do_compression=True), LINKS),
    "version 4.mat": (written(scipy.io.savemat, {"H": GAIN}, format="4"), LINKS),
    "a.xlsx": (workbook({"A1": "x", "B1": "y", "A2": 0, "B2": 0, "A3": 9, "B3": 0, "C3": "=1+1"}), PLACED),
}
TOKENS = [b'"', b"\n", b",", b"-", b"\0", b"\x0e", b"nan", b"inf", b"e999", b"9" * 12, b"\xff\xff\xff\x7f", b"\xc2\xb2"]


def mutated(data, rng):
    if zipfile.is_zipfile(io.BytesIO(data)) and rng.random() < 0.7:  # Or the checksum would catch nearly all.
        archive = zipfile.ZipFile(io.BytesIO(data))
        parts = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice([name for name in parts if "theme" not in name and "docProps" not in name])
        return zipped(parts | {name: mutated(parts[name], rng)})
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at, new = (
            rng.integers(len(data) + 1),
            rng.choice([rng.bytes(1), b"", *TOKENS][: rng.choice([1, 99])] * 2 + [None]),
        )
        data[at : None if new is None else at + (len(new) if rng.random() < 0.7 else 2)] = new or b""
    return bytes(data) if rng.random() < 0.95 else rng.bytes(200)


@pytest.mark.parametrize("name", SAMPLES)
def test_mutations(tmp_path, seeds, name):
    (data, options), rng = SAMPLES[name], np.random.default_rng(0)
    (tmp_path / name).write_bytes(data)
    assert d2d.read_site(tmp_path / name, **options).network.devices >= 2
    for _ in seeds(6 if name.endswith("xlsx") else 80):
        (tmp_path / name).write_bytes(mutated(data, rng))
        with suppress(ValueError):
            d2d.read_site(tmp_path / name, **options)


def npy_header(*shape):
    return written(np.lib.format.write_array_header_1_0, {"descr": "<f8", "fortran_order": False, "shape": shape})


MAT = SAMPLES["a.mat"][0]
CLAIMS = {
    "wide.npy": npy_header(10**6, 10**6),
    "deep.npy": npy_header(10**18, 2, 2),
    "negative.npy": npy_header(-2, -2),
    "deep.npz": zipped({"H.npy": npy_header(10**9, 100, 100)}),
    "wide.mat": MAT[:160] + struct.pack("<ii", 10**9, 10**9) + MAT[168:],
    "unknown type.mat": MAT[:176] + b"\x0e" + MAT[177:],
    "wide.csv": b"," * 10**6,
    "far corner.xlsx": workbook({"A1": "x", "XFD1048576": 1}),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_headers_that_lie(tmp_path, name):
    (tmp_path / name).write_bytes(CLAIMS[name])
    with pytest.raises(ValueError, match=name):
        d2d.read_site(tmp_path / name, **RADIO, index=None if name.endswith(("xlsx", "csv")) else 0)
