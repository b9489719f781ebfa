PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
DEMO := --dataset mnist-sample --preset fast --time 90s
RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test farm lint

demo: .venv/.product
	.venv/bin/evo-coord start $(DEMO) --out $(RUN)
	.venv/bin/evo-coord export $(RUN)

test: .venv/.dev
	.ci/need redis-server prometheus promtool=prometheus chromium systemd-analyze=systemd ip=iproute2 openssl strace
	.venv/bin/pytest --numprocesses 3 --dist worksteal

farm: .venv/.product
	.ci/need redis-server prometheus
	deploy/local-farm $(DEMO)

lint: .venv/.dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/.product: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
