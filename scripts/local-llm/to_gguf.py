"""Download SmolLM2-1.7B-Instruct and write it as an 8-bit GGUF file for llama.cpp.

Usage: to_gguf.py OUTPUT
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
Q8 = gguf.GGMLQuantizationType.Q8_0


def write_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_name(MODEL.split("/")[1])
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def write_vocabulary(out: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    out.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)


def write_weights(out: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = config["num_attention_heads"]
    with safe_open(folder / "model.safetensors", "np") as weights:
        for key in weights.keys():  # noqa: SIM118  (not a dict)
            tensor = weights.get_tensor(key).astype(np.float32)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                # llama.cpp rotates adjacent pairs; the checkpoint stores each head as two halves.
                tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            name = names.get_name(key, try_suffixes=(".weight",))
            if name is None:
                sys.exit(f"llama.cpp has no name for the tensor {key}")
            if tensor.ndim == 1:
                out.add_tensor(name, tensor)
            else:
                out.add_tensor(name, gguf.quantize(tensor, Q8), raw_dtype=Q8)


def main(output: str) -> None:
    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    out = gguf.GGUFWriter(output, "llama")
    write_shape(out, config)
    write_vocabulary(out, folder)
    write_weights(out, folder, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(sys.argv[1])
