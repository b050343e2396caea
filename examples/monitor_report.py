"""A year of bike rentals is the reference, and a model of busy hours is watched in the next.

python examples/monitor_report.py DATA/real/bike_sharing_hourly.csv.gz
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import fourierswarm as fs

hours = pd.read_csv(sys.argv[1])
hours["week"] = pd.factorize(hours["dteday"])[0] // 7
hours["busy"] = hours["registered"] > 150
hours["day"] = hours["workingday"].map({0: "day off", 1: "working day"})
inputs = ["hr", "workingday", "temp", "hum", "windspeed"]
training = (hours["week"] < 52) & (hours.index % 3 == 0)
model = HistGradientBoostingClassifier().fit(hours.loc[training, inputs], hours["busy"][training])
hours["p_busy"] = model.predict_proba(hours[inputs])[:, 1]
rows = hours.loc[~training, ["week", "day", "hr", "temp", "hum", "windspeed", "busy", "p_busy"]]
rows = rows[rows.index % 3 > 0]  # later weeks get the same hours as the reference's

monitor = fs.Monitor(100, random_state=0).fit(
    rows[rows["week"] < 52], period="week", by="day", target="busy", prediction="p_busy"
)
for number in range(52, 72):
    week = rows[rows["week"] == number].copy()
    if number >= 70:  # a planted fault: on days off, humidity comes as a percentage
        week.loc[week["day"] == "day off", "hum"] *= 100
    print(monitor.update(week))
Path("monitor.html").write_text(monitor.to_html("Bike rentals"), encoding="utf-8")
