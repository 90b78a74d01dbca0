"""What each database must be told in its own words: how to read a cell, whatever its type.

sqlglot cannot supply these, as they rest on what an engine does with a cell that it cannot read.
All else is standard SQL, or is written for DuckDB and translated.
"""

from dataclasses import dataclass

from oddsmith.options.table import SqlDialect
from oddsmith.terms.columns.notation import ISO_DATE

# Its numbers are within a double's range, as PostgreSQL and MySQL fail on any others.
_NUMERAL = (
    "^ *[-+]?(?:[0-9]{0,99}[.]?[0-9]{1,99}(?:[eE][-+]?1?[0-9]?[0-9])?"
    "|[1-9](?:[.][0-9]+)?e-(?:2[0-9]|3[01])[0-9]) *$"
)
# PostgreSQL fails on a day that does not exist, too.
_REAL_DATE = (
    "^([1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)"
    "|(0[13578]|1[02])-31)|([12][0-9](0[48]|[2468][048]|[13579][26])|2000)-02-29)"
    "([ T]([01][0-9]|2[0-3])(:[0-5][0-9]){1,2}((?<=:..:..)[.][0-9]{1,9})?)?$"
)
_AS_JSON = "(TO_JSON(@) #>> '{}')"  # There a date has one style, whatever the session's.
_AS_TSQL_DATE = "CONVERT(NVARCHAR(40), @, 126)"


@dataclass(frozen=True, kw_only=True)
class Engine:
    """In each template, @ stands for the cell."""

    text: str
    """With a collation under which only the same characters are equal."""
    is_text: str
    number: str
    """NULL if the cell is not a number or a bare numeral."""
    days: str
    """Since 1970, in UTC. NULL if the cell is not a date or the ISO text of one."""
    gaps: tuple[str, ...] = ("",)
    """The texts of the cells that are missing, though they are not NULL."""
    nan: str = ""
    """How to write the NaN, if it has one that equals itself."""
    lowest: str = ""
    """How to write minus infinity, if `number` can give it."""
    search: str = "REGEXP_MATCHES({text}, {pattern})"
    fence: str = ""
    """It keeps the engine from pasting a step's arithmetic wherever its name is used."""
    is_translated: bool = True
    cleans_text: bool = True


ENGINES: dict[SqlDialect, Engine] = {
    "duckdb": Engine(
        text='CAST(@ AS TEXT) COLLATE "C"',
        is_text="REGEXP_MATCHES(TYPEOF(@), '^(VARCHAR|ENUM)')",
        # It would take 1_0 for ten.
        number="TRY_CAST(IF(TYPEOF(@) = 'VARCHAR' AND @::TEXT ~ '.*_.*', NULL, @) AS DOUBLE)",
        days=(
            "CASE WHEN TYPEOF(@) LIKE '%ZONE' THEN EPOCH(TRY_CAST(@ AS TIMESTAMPTZ)) "
            f"WHEN @::TEXT ~ '^{ISO_DATE}$' THEN EPOCH(TRY_CAST(@ AS TIMESTAMP)) END / 86400"
        ),
        nan="'NaN'",
        lowest="'-inf'",
        is_translated=False,
    ),
    "sqlite": Engine(
        text="CAST(@ AS TEXT)",
        is_text="TYPEOF(@) = 'text'",
        number="CASE WHEN @ = CAST(@ AS NUMERIC) THEN CAST(@ AS REAL) END",
        days=(
            "CASE WHEN DATE(SUBSTR(@, 1, 10), '+0 days') = SUBSTR(@, 1, 10) "
            "THEN ROUND((JULIANDAY(@) - 2440587.5) * 86400, 3) / 86400 END"
        ),
        lowest="-9e999",
        fence=" LIMIT -1 OFFSET 0",
        is_translated=False,
    ),
    "postgres": Engine(  # By way of text, as a cast must be possible whatever the column's type.
        text='@::TEXT COLLATE "C"',
        is_text="PG_TYPEOF(@)::TEXT !~ '^((small|big)?int|real|double|numeric|bool|date|time)'",
        number=(
            "CASE @::TEXT WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
            f"ELSE SUBSTRING(@::TEXT FROM '{_NUMERAL}|^NaN$')::FLOAT8 END"
        ),
        days=(
            "EXTRACT(EPOCH FROM CASE WHEN PG_TYPEOF(@) = 'timestamptz'::REGTYPE "
            f"THEN {_AS_JSON}::TIMESTAMPTZ AT TIME ZONE 'UTC' "
            f"WHEN {_AS_JSON} ~ '{_REAL_DATE}' THEN {_AS_JSON}::TIMESTAMP END)::FLOAT8 / 86400"
        ),
        nan="'NaN'",
        search="{text} ~ {pattern}",
        fence=" OFFSET 0",
        is_translated=False,
    ),
    "mysql": Engine(
        text="CONVERT(@ USING utf8mb4) COLLATE utf8mb4_bin",
        is_text="CHARSET(@) <> 'binary'",
        number=f"CASE WHEN @ REGEXP '{_NUMERAL}' THEN CAST(@ AS DOUBLE) END",
        days=(
            f"CASE WHEN @ REGEXP '^{ISO_DATE}$' "
            "THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01', @) / 864e8 END"
        ),
        search="REGEXP_INSTR({text}, {pattern}) > 0",  # MariaDB has no REGEXP_LIKE.
        fence=f" LIMIT {2**64 - 1}",
    ),
    "spark": Engine(
        text="CAST(@ AS STRING)",
        is_text="TYPEOF(@) RLIKE '^string|char'",
        # It would take 1d and 1f for one, as Java does.
        number=(
            "TRY_CAST(IF(TYPEOF(@) = 'string' AND CAST(@ AS STRING) RLIKE '[dDfFxX]', NULL, @) "
            "AS DOUBLE)"
        ),
        days=(
            "UNIX_MICROS(CASE WHEN TYPEOF(@) = 'timestamp' THEN TRY_CAST(@ AS TIMESTAMP) "
            f"WHEN CAST(@ AS STRING) RLIKE '^{ISO_DATE}$' THEN TRY_CAST(CONCAT("
            "TRY_CAST(CAST(@ AS STRING) AS TIMESTAMP_NTZ), 'Z') AS TIMESTAMP) END) / 864e8"
        ),
        nan="DOUBLE('NaN')",
        lowest="DOUBLE('-inf')",
    ),
    "snowflake": Engine(
        text="COLLATE(CAST(@ AS VARCHAR), '')",
        is_text="IS_VARCHAR(TO_VARIANT(@))",
        number=(
            "COALESCE(AS_DOUBLE(TO_VARIANT(@)), TRY_TO_DOUBLE(AS_VARCHAR(TO_VARIANT(@))), "
            "CAST(AS_BOOLEAN(TO_VARIANT(@)) AS INT))"
        ),
        days=(
            f"CASE WHEN CAST(@ AS VARCHAR) RLIKE '{ISO_DATE}' THEN CAST(DATE_PART("
            "EPOCH_MILLISECOND, TRY_TO_TIMESTAMP_NTZ(CAST(@ AS VARCHAR))) AS DOUBLE) / 86400000 END"
        ),
        nan="CAST('NaN' AS DOUBLE)",
        lowest="CAST('-inf' AS DOUBLE)",
        search="REGEXP_INSTR({text}, {pattern}) > 0",
    ),
    "bigquery": Engine(
        text="COLLATE(CAST(@ AS STRING), '')",
        is_text="TYPEOF(@) = 'STRING'",
        number=(
            "COALESCE(SAFE_CAST(NULLIF(LOWER(CAST(@ AS STRING)), 'nan') AS FLOAT64), "
            "CAST(SAFE_CAST(CAST(@ AS STRING) AS BOOL) AS INT64))"
        ),
        days="UNIX_MICROS(SAFE_CAST(CAST(@ AS STRING) AS TIMESTAMP)) / 864e8",
        gaps=("", "nan"),
        lowest="CAST('-inf' AS FLOAT64)",
    ),
    "tsql": Engine(
        text="CAST(@ AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2",
        is_text="CAST(SQL_VARIANT_PROPERTY(@, 'BaseType') AS VARCHAR(30)) LIKE '%char'",
        # It would take a blank for zero.
        number="CASE WHEN CAST(@ AS NVARCHAR(4000)) LIKE '%[0-9]%' THEN TRY_CAST(@ AS FLOAT) END",
        days=(
            f"CASE WHEN {_AS_TSQL_DATE} LIKE '____-__-__%' THEN DATEDIFF_BIG(MILLISECOND, "
            f"'1970-01-01', TRY_CAST({_AS_TSQL_DATE} AS DATETIMEOFFSET)) / 864e5 END"
        ),
        cleans_text=False,  # Its lengths and comparisons pass over trailing spaces.
    ),
}
