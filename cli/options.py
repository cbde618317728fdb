"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(
        case_sensitive=False, help="cuda never falls back to the CPU. auto says what it chose."
    ),
]
Threads = Annotated[
    int | None, typer.Option(min=1, max=1024, help="CPU threads.", show_default="one for each core")
]
Precision = Annotated[
    Literal["fp32", "bf16"],
    typer.Option(
        case_sensitive=False,
        help="bf16 rounds the factors of linear maps. It is for processors with AVX-512 BF16.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Data = Annotated[Path | None, typer.Option(help="The data set's folder. It is only read.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="An exported model.")]
Out = Annotated[
    Path | None,
    typer.Option("--out", "-o", help="A .jsonl, .parquet or .csv file.", show_default="stdout"),
]
Resume = Annotated[bool, typer.Option("--resume", help="Finish an interrupted job.")]
