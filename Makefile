PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
PLAIN := .venv/.plain
READY := .venv/.ready
TREEBANK = "$(or $(TREES),$(error give a treebank as TREES=...))"
ENGLISH_MODELS := en-tiny en-small en-base en-large
LANGUAGE_MODELS := fr-base es-base nl-base id-base

.PHONY: demo test lint lint-page site benchmark gpu $(ENGLISH_MODELS) $(LANGUAGE_MODELS)

demo: $(PLAIN)
	$(BIN)/headspan parse examples/story.txt --format pretty

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The workbench's page. This alone needs Node.
lint-page:
	npm ci --silent
	npm run --silent lint

site: $(READY)
	rm -rf build/manual && mkdir -p build/manual
	tar -c *.md docs examples recipes/*.toml recipes/*.md recipes/english/*.md recipes/english/stages/*.md results/*.md results/plots src/headspan/bundled/*/README.md \
	  models/README.md models/*/README.md src/headspan/text/languages/english.txt src/headspan/patterns/named.toml | tar -x -C build/manual
	$(BIN)/zensical build --clean --strict

# TREES is an English treebank. The peers are installed under build/peers. SPACY is en_core_web_sm or its directory.
benchmark: $(READY)
	$(BIN)/python benchmarks/run.py $(TREEBANK) --spacy $(or $(SPACY),en_core_web_sm) --page docs/explanation/speed.md

# Tests and times this checkout on a CUDA GPU. It installs nothing: PYTHON must have headspan[torch], pytest and hypothesis.
gpu: export PYTHONPATH := $(CURDIR)/src$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu:
	$(PYTHON) -c "from headspan.models.devices import choose_device; choose_device('cuda')"
	$(PYTHON) -m pytest tests/crf tests/training/test_gpu.py tests/models/test_gpu_parsing.py \
	  tests/parsing/test_parser.py tests/parsing/test_decoders.py tests/parsing/test_probabilities.py
	$(PYTHON) benchmarks/gpu.py $(TREEBANK) --text $(wildcard $(if $(TEXT),$(TEXT)/*.txt $(TEXT)/*.gz))

# These train the English models: see recipes/english/README.md. DATA is the directory of en_masc, en_craft and en_ewt,
# and TEXT one of raw text for the students. A stopped run resumes.
CHECKED_DATA = "$(or $(DATA),$(error give the treebanks' directory as DATA=...))"
RELEASE := ba860d91edfe4cf8be0bdce229a1c11870f55ee9
DIRECTORY.en-base := src/headspan/bundled/en-base
DIRECTORY.en-small := src/headspan/bundled/en-small
DIRECTORY.en-tiny := models/en-tiny/headspan_en_tiny
DIRECTORY.en-large := models/en-large/headspan_en_large

$(ENGLISH_MODELS): %: build/exported/%/config.json
	rm -f $(DIRECTORY.$@)/*.onnx
	cp $(addprefix build/exported/$@/*.,onnx safetensors json) $(DIRECTORY.$@)

build/exported/%/config.json: | build/released/%/config.json build/english/ewt.conllu
	$(BIN)/headspan train --config recipes/english/common.toml --config recipes/english/$*.toml --resume
	$(BIN)/python recipes/english/calibrate.py build/$* build/english --out $(@D)

build/exported/en-small/config.json build/exported/en-tiny/config.json: | build/exported/en-base/config.json build/english/text

.PRECIOUS: build/released/%/config.json
build/released/%/config.json:
	mkdir -p $(@D)
	git archive $(RELEASE):$(DIRECTORY.$*) | tar -x -C $(@D)

build/english/text: | $(READY)
	$(BIN)/python recipes/english/sample_text.py "$(or $(TEXT),$(error give TEXT=...))" $@ --words 400000

build/english/ewt.conllu: build/english/masc.mrg | build/released/en-base/config.json
	$(BIN)/python recipes/english/prepare.py $(CHECKED_DATA) build/english --ewt build/released/en-base

build/english/masc.mrg: | $(READY)
	$(BIN)/python recipes/english/prepare.py $(CHECKED_DATA) build/english

# These rebuild the other languages' packages. DATA is the folder of fr_sequoia, es_ancora, nl_alpino and id_icon.
TEMPERATURE.fr := 1.7
TEMPERATURE.es := 1.0
TEMPERATURE.nl := 1.5
TEMPERATURE.id := 1.4

$(LANGUAGE_MODELS): %-base: $(READY)
	$(BIN)/python recipes/languages/prepare_language.py $* $(CHECKED_DATA) build/$*
	$(BIN)/headspan train --config recipes/languages/$@.toml --resume
	$(BIN)/headspan export build/$@ --out models/$@ --package --keep-adapter --overwrite \
	  --calibrate build/$*/train.mrg --dev build/$*/dev.mrg --params spmrl --temperature $(TEMPERATURE.$*)
	rm models/$@/headspan_*/README.md  # a package takes its card from the directory above

$(PLAIN): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

$(READY): $(PLAIN)
	$(PIP) torch
	$(PIP) --editable ".[torch,cluster,server,spacy,dev,docs]"
	touch $@
