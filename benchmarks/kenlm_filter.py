"""What people write today to filter by perplexity: kenlm_filter.py MODEL DOCUMENTS OUTPUT"""

import json
import sys

import kenlm

model = kenlm.Model(sys.argv[1])
with open(sys.argv[2], encoding="utf-8") as documents, open(sys.argv[3], "w") as output:
    for line in documents:
        record = json.loads(line)
        log_prob, tokens = 0.0, 0
        for sentence in record["text"].split("\n"):
            log_prob += model.score(sentence)
            tokens += len(sentence.split()) + 1
        record["perplexity"] = 10 ** (-log_prob / tokens)
        output.write(json.dumps(record) + "\n")
