"""Record R's answers to the parity cases: ``python scripts/record_answers.py [TOPIC ...]``."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.r_reference.bridge import RPackage
from tests.r_reference.harness import all_cases, record, save
from tests.r_reference.test_plot_facts import facts

if __name__ == "__main__":
    R = RPackage()
    save("exports", R, names=R.exports(), forms=R.forms(), slots=R.slots())
    save("plot_facts", R, **facts(R))
    for topic in sys.argv[1:] or sorted({topic for topic, _ in all_cases()}):
        record(topic, R)
        print(f"{topic}: recorded with R {R.versions['R']} and NMF {R.versions['NMF']}")
