"""Write the model that the tests serve with llama.cpp and Ollama: make_tiny_model.py OUT.gguf

Its tokenizer is a real model's and its template shows tools, so a server counts as it would for a
real model. Its one layer does nothing: whatever it is asked, it says "ok" and stops.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

TOKENIZER_SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"  # Apache-2.0
WIDTH = 32
ANSWER, STOP = "ok", "<|im_end|>"
TEMPLATE = Path(__file__).with_name("tiny_model.jinja")


def describe_shape(writer):
    writer.add_block_count(1)
    writer.add_context_length(131_072)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)


def describe_tokenizer(writer, tokenizer):
    ids = tokenizer["model"]["vocab"]
    control = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_vocab_size(len(tokens))
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)
    writer.add_eos_token_id(ids[STOP])
    writer.add_chat_template(TEMPLATE.read_text(encoding="utf-8"))


def weights(ids):
    """With the layer all zeros, the next token depends on the last one alone."""
    has_answered, has_not = np.eye(WIDTH, dtype=np.float16)[:2]
    embeddings = np.tile(has_not, (len(ids), 1))
    embeddings[ids[ANSWER]] = has_answered
    scores = np.zeros_like(embeddings)
    scores[ids[ANSWER]] = 20 * has_not
    scores[ids[STOP]] = 20 * has_answered
    norms = "output_norm blk.0.attn_norm blk.0.ffn_norm".split()
    matrices = "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down".split()
    return {
        "token_embd": embeddings,
        "output": scores,
        **{name: np.ones(WIDTH, np.float32) for name in norms},
        **{f"blk.0.{name}": np.zeros((WIDTH, WIDTH), np.float32) for name in matrices},
    }


def main(target):
    tokenizer = json.loads(Path(hf_hub_download(TOKENIZER_SOURCE, "tokenizer.json")).read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    describe_shape(writer)
    describe_tokenizer(writer, tokenizer)
    for name, tensor in weights(tokenizer["model"]["vocab"]).items():
        writer.add_tensor(f"{name}.weight", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
