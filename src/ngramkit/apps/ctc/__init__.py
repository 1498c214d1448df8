"""Speech: from an acoustic model's scores per frame to text."""
