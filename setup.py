"""The list of packages, which pyproject.toml cannot find by itself because three of them are renamed folders."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["segtrain", "segtrain.*"]), "segtrain_cli", "segtrain_configs", "segtrain_data"]
)
