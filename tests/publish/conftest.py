import pytest


@pytest.fixture(scope="session")
def classroom50_factory(artifact_factory):
    arguments = "autograder", "classroom50", "attention", "sizing", "--out"
    return lambda: artifact_factory("bundle", *arguments)


@pytest.fixture
def classroom50(classroom50_factory):
    return classroom50_factory()
