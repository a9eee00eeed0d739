"""Write the digests of WebShop's test and eval instructions.

Usage: python scripts/held_out.py WebShop/baseline_models/data/human_goals.json
"""

import json
import sys
from pathlib import Path

from shopfloor.core.splits import split_indices
from shopfloor.suites.classic import held_out

instructions = json.loads(Path(sys.argv[1]).read_bytes())
digests = {
    split: " ".join(
        held_out.instruction_digest(instructions[index]) for index in split_indices(split, len(instructions))
    )
    for split in ("test", "eval")
}
Path(held_out.__file__).with_suffix(".json").write_text(json.dumps(digests, indent=0) + "\n")
