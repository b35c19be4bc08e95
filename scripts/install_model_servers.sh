#!/usr/bin/env bash
# Put llama.cpp, Ollama and a tiny model for them in .tools. It needs micromamba and the network.
set -euo pipefail
cd "$(dirname "$0")/.."

install() {
  [[ -d .tools/$1/conda-meta ]] ||
    micromamba create --yes --quiet --prefix "$PWD/.tools/$1" --channel conda-forge "$2"
}
install servers 'llama.cpp=9222=cpu*'
install ollama 'ollama=0.24.0=cpu*'

python3 -m venv .tools/model-maker
.tools/model-maker/bin/python -m pip install --quiet gguf huggingface_hub
.tools/model-maker/bin/python scripts/make_tiny_model.py .tools/tiny.gguf
