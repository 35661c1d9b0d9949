import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
from PIL import Image

from edcp.datasets.build import build_manifest
from edcp.datasets.gather import gather
from edcp.tasks import TASKS


@pytest.fixture
def save(tmp_path):
    """Write an array as a picture or volume under tmp_path, without the package's own writer."""

    def write(name, array, affine=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if ".nii" in name:
            nibabel.Nifti1Image(array, np.eye(4) if affine is None else affine).to_filename(path)
        else:
            Image.fromarray(array).save(path)
        return path

    return write


@pytest.fixture
def noise():
    random = np.random.default_rng(0)
    return lambda *shape: random.integers(0, 256, shape, np.uint8)


@pytest.fixture
def disc():
    """Labels on 48 x 48: a disc of radius 16 round a cup of radius 8."""
    distance = np.hypot(*(np.indices((48, 48)) - 24))
    return (distance < 16).astype(np.uint8) + (distance < 8)


@pytest.fixture
def build(tmp_path):
    def run(task, *sources):
        gathered = [(source, tmp_path / "out" / str(index)) for index, source in enumerate(sources)]
        for source, folder in gathered:
            gather(source, folder)
        return build_manifest(gathered, TASKS[task], tmp_path / "out" / "manifest.csv")

    return run


@pytest.fixture
def server(monkeypatch):
    """Serves `body` on loopback. Each number in `cuts` ends one response after that many bytes."""
    state = SimpleNamespace(body=b"", kind="application/zip", status=200, cuts=[], ranges=True, tag='"1"', requests=[])
    state.refusal = None

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(dict(self.headers))
            if state.refusal and "Authorization" not in self.headers:
                self.send_error(state.refusal)
                return
            resumed = state.ranges and "Range" in self.headers and self.headers.get("If-Range") == state.tag
            start, size = int(self.headers["Range"][6:-1]) if resumed else 0, len(state.body)
            self.send_response((206 if start < size else 416) if resumed else state.status)
            if resumed:
                self.send_header("Content-Range", f"bytes {f'{start}-{size - 1}' if start < size else '*'}/{size}")
            self.send_header("Content-Type", state.kind)
            self.send_header("Content-Length", str(size - start))
            self.send_header("ETag", state.tag)
            self.end_headers()
            self.wfile.write(state.body[start:][: state.cuts.pop(0) if state.cuts else None])

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("edcp.datasets.sources.download.RETRY_PAUSES", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}/set.zip"
        yield state
        http.shutdown()
