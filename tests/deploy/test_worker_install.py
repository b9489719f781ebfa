import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.lab import ROOT

PRODUCT = set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
WORKER = set((ROOT / "deploy/worker-requirements.txt").read_text().splitlines()[1:])


def test_a_worker_trains_with_its_own_requirements_alone(real_lab):
    assert WORKER < PRODUCT
    others = {canonicalize_name(Requirement(line).name) for line in PRODUCT - WORKER}
    others.remove("python-dateutil")  # Celery brings it
    others.remove("jinja2")  # and torch this
    absent = [
        module
        for module, sources in packages_distributions().items()
        if others & set(map(canonicalize_name, sources))
    ]
    assert {"matplotlib", "scipy", "sklearn", "onnx", "torchvision"} <= set(absent)
    site = real_lab.folder / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({absent}))"
    )

    real_lab.redis()
    real_lab.worker(env={"PYTHONPATH": str(site)}, lease=None)
    small = "--preset", "fast", "--population", 2, "--generations", 0, "--max-flops", "1e6"
    real_lab.search(*small, "--finalize").ends()
    assert real_lab.status().winner
    assert not real_lab.status().retries
