"""Converts a small Llama-architecture model from Hugging Face to GGUF, which llama.cpp serves."""

import json
import shutil
from urllib.request import urlopen

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILE_NAMES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def download_model(directory):
    for name in FILE_NAMES:
        url = f"https://huggingface.co/{REPOSITORY}/resolve/main/{name}"
        with urlopen(url, timeout=300) as response, open(directory / name, "wb") as file:
            shutil.copyfileobj(response, file)


def write_gguf(directory, path):
    config = json.loads((directory / "config.json").read_bytes())
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(head_counts["q_proj"])
    writer.add_head_count_kv(head_counts["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, directory)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with SafetensorsLocal(directory / "model.safetensors") as tensors:
        for name, tensor in tensors.items():
            bfloat16 = tensor.mmap_bytes().view(np.uint16)
            weights = (bfloat16.astype(np.uint32) << 16).view(np.float32).reshape(tensor.shape)
            if head_count := head_counts.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary halves
                weights = weights.reshape(head_count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            data_type = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
            tensor_name = names.get_name(name, try_suffixes=(".weight",))
            writer.add_tensor(tensor_name, gguf.quantize(weights, data_type), raw_dtype=data_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, directory):
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    vocabulary, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer, quiet=True)
