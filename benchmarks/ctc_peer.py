"""Decode with a peer, in its own environment: ctc_peer.py MODULE MODEL.arpa SPEECH_FOLDER

Each line of input is a set's name, alpha and beta. Each line of output has the texts and the time.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np

module, model, folder = sys.argv[1:]
labels = json.loads(Path(folder, "labels.json").read_text())
labels = ["" if label == "<pad>" else label.replace("|", " ") for label in labels]
unigrams = Path(model).read_text().split("-grams:")[1].splitlines()
words = [line.split("\t")[1] for line in unigrams if "\t" in line]
decoder = None
for request in sys.stdin:
    name, alpha, beta = json.loads(request)
    if hasattr(decoder, "reset_params"):
        decoder.reset_params(alpha=float(alpha), beta=float(beta))
    else:
        build = import_module(module).build_ctcdecoder
        decoder = build(labels, model, words, alpha=float(alpha), beta=float(beta))
    arrays = np.load(Path(folder, f"{name}.npz"))
    rows = Path(folder, f"{name}.tsv").read_text().splitlines()
    utterances = [arrays[row.split("\t")[0]].astype(np.float32) for row in rows]
    started = time.perf_counter()
    texts = [decoder.decode(frames, beam_width=100) for frames in utterances]
    print(json.dumps([texts, time.perf_counter() - started]), flush=True)
