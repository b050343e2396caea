import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

import fourierswarm as fs

QUICK = {"n_particles": 16, "n_steps": 5, "batch_size": 32}
MODELS = [
    fs.ParticleClassifier(**QUICK),
    fs.ParticleRegressor(**QUICK),
    fs.ParticleFeatures(**QUICK),
]


def expected_failures(model):
    return {"check_sample_weight_equivalence_on_dense_data": "repeated rows fall in other batches"}


@estimator_checks.parametrize_with_checks(MODELS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "check"),
    [(model, "check_dataframe_column_names_consistency") for model in MODELS]
    + [
        (MODELS[2], f"check_{name}")
        for name in (
            "get_feature_names_out_error",
            "transformer_get_feature_names_out",
            "transformer_get_feature_names_out_pandas",
            "set_output_transform",
            "set_output_transform_pandas",
            "global_output_transform_pandas",
            "set_output_transform_polars",
        )
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_the_checks_that_check_estimator_leaves_out(model, check):
    getattr(estimator_checks, check)(type(model).__name__, model)


def test_a_pipeline_is_searched_in_two_processes_and_pickled():
    x, y = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(
        fs.ParticleFeatures(**QUICK, random_state=0), LogisticRegression(C=100)
    )
    search = GridSearchCV(pipeline, {"particlefeatures__n_steps": [0, 5]}, cv=2, n_jobs=2).fit(x, y)
    assert search.best_score_ > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(x), search.predict(x))


@pytest.mark.parametrize("as_table", [True, False])
def test_the_fitted_kernel_serves_an_svm_on_raw_rows(as_table, tmp_path):
    x, y = load_iris(return_X_y=True, as_frame=True)
    x = x * [1e6, 1, 1e-6, 1] + 1e3
    x = x.assign(side=["left", "right", None] * 50) if as_table else x.to_numpy()
    kernel = fs.ParticleClassifier(random_state=0).fit(x[::2], y[::2]).kernel_
    assert SVC(kernel=kernel).fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.9
    kernel.save(tmp_path / "kernel")
    np.testing.assert_array_equal(fs.load(tmp_path / "kernel")(x), kernel(x))
