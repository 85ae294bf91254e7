"""Download SmolLM3-3B and write it as an 8-bit GGUF file for llama.cpp.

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

MODEL = "HuggingFaceTB/SmolLM3-3B"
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
    kinds = {}
    for added in tokenizer["added_tokens"]:
        ids[added["content"]] = added["id"]
        kinds[added["content"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    tokens = sorted(ids, key=ids.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("llama-bpe")
    out.add_token_list(tokens)
    out.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    out.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(out)


def write_weights(out: gguf.GGUFWriter, part: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    heads_of = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with safe_open(part, "np") as weights:
        for key in weights.keys():  # noqa: SIM118  (not a dict)
            tensor = weights.get_tensor(key).astype(np.float32)
            if heads := heads_of.get(key.split(".")[-2]):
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
    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model*.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    out = gguf.GGUFWriter(output, "smollm3")
    write_shape(out, config)
    write_vocabulary(out, folder)
    for part in sorted(folder.glob("model*.safetensors")):
        write_weights(out, part, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(sys.argv[1])
