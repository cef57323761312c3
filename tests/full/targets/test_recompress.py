import zipfile
import zlib
from io import BytesIO

from tests.distributions import ROOT

from ortlet_full.targets.recompress import recompressed


def test_the_same_files_take_less_room(tmp_path):
    contents = {"a/setup.py": (ROOT / "setup.py").read_bytes(), "a/empty.py": b"", "a/naïve.so": bytes(range(256))}
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as archive:
        for mode, (name, data) in enumerate(contents.items(), 0o753):
            member = zipfile.ZipInfo(name, (2031, 12, 30, 23, 59, 58))
            member.external_attr = mode << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED, zlib.Z_BEST_COMPRESSION)

    data = recompressed(tmp_path / "a.whl")
    assert len(data) < (tmp_path / "a.whl").stat().st_size
    with zipfile.ZipFile(tmp_path / "a.whl") as old, zipfile.ZipFile(BytesIO(data)) as new:
        assert {name: new.read(name) for name in new.namelist()} == contents
        before, after = ([(m.filename, m.date_time, m.external_attr) for m in each.infolist()] for each in (old, new))
        assert after == before
