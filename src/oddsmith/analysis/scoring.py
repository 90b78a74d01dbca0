"""Moved."""

from oddsmith.analysis.predictions import Found as Found
from oddsmith.analysis.predictions import each_table as each_table
from oddsmith.analysis.predictions import predicted as predicted
