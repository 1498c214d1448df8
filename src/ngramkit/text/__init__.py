"""From what users pass to word ids: sources -> blocks -> tokenizers -> splitting -> vocabulary."""
