"""Weights a biased survey, drawn from the Adult census table, to stand for the census.

python examples/balance_survey.py DATA/tabular/adult.csv.gz picture.png
"""

import sys

import numpy as np

import fourierswarm as fs

adult = fs.read_table(sys.argv[1]).sample(frac=1, random_state=0).drop(columns="fnlwgt")
adult["high_income"] = adult.pop("target") == ">50K"
census, asked = adult[:15_000], adult[15_000:25_000]

# Graduates answer more often, and so do older people unless they work long hours.
has_time = (asked.age > 40) & (asked.hours_per_week <= 45)
chance = 0.15 + 0.35 * (asked.education_num >= 13) + 0.4 * has_time
survey = asked[np.random.default_rng(0).random(len(asked)) < chance]

result = fs.balance(survey, census, ignore=["high_income"], random_state=0)
print(result)
print(f"High incomes: {survey.high_income.mean():.1%} in the survey,", end=" ")
print(f"{np.average(survey.high_income, weights=result.weights):.1%} weighted,", end=" ")
print(f"and {census.high_income.mean():.1%} in the census.")
result.plot().savefig(sys.argv[2], dpi=100)
