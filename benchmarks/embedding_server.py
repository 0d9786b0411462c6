"""Serve a small BERT embedding model at an OpenAI-compatible /v1/embeddings on loopback.

Run it from an environment of its own, with numpy, safetensors, tokenizers>=1 and huggingface_hub:

    OMP_NUM_THREADS=1 python benchmarks/embedding_server.py intfloat/e5-small-v2 --port 8089

The model runs in NumPy, which is fast enough for a benchmark and spares installing PyTorch.
"""

import argparse
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation


class Bert:
    def __init__(self, name):
        tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=256), None
        self.tokenizer = tokenizer.compile()
        self.weights = load_file(hf_hub_download(name, "model.safetensors"))
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())

    def linear(self, x, name):
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-12)
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]

    def layer(self, x, name):
        shape = len(x), self.config["num_attention_heads"], -1
        query, key, value = (
            self.linear(x, f"{name}.attention.self.{part}").reshape(shape).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5
        scores = np.exp(scores - scores.max(2, keepdims=True))
        attended = (scores / scores.sum(2, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
        x = self.norm(x + self.linear(attended, f"{name}.attention.output.dense"), f"{name}.attention.output")
        wide = self.linear(x, f"{name}.intermediate.dense")
        gelu = wide / 2 * (1 + np.tanh(0.79788456 * (wide + 0.044715 * wide * wide * wide)))
        return self.norm(x + self.linear(gelu, f"{name}.output.dense"), f"{name}.output")

    def embed(self, text):
        """The mean of the last layer, at unit length."""
        ids = list(self.tokenizer.encode(text).ids)
        rows = {"word": ids, "position": slice(len(ids)), "token_type": 0}
        x = sum(self.weights[f"embeddings.{part}_embeddings.weight"][at] for part, at in rows.items())
        x = self.norm(x, "embeddings")
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(x, f"encoder.layer.{number}")
        return (x.mean(0) / np.linalg.norm(x.mean(0))).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/embeddings"):
            self.send_error(404)
            return
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        data = [
            {"object": "embedding", "index": index, "embedding": self.server.model.embed(text)}
            for index, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": 0, "total_tokens": 0}
        body = json.dumps({"object": "list", "model": request["model"], "data": data, "usage": usage})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_request(self, code="-", size="-"):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="the Hugging Face name of a BERT model with mean pooling")
    parser.add_argument("--port", type=int, default=0)
    arguments = parser.parse_args()
    with HTTPServer(("127.0.0.1", arguments.port), Handler) as server:
        server.model = Bert(arguments.model)
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
