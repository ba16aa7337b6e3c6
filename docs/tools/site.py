"""A MkDocs hook that adds the README, the models' cards and the data's sources to the site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]


def on_page_markdown(text: str, page: Any, **_: Any) -> str:
    """On the site, the cards and the sources lie inside docs/."""
    return re.sub(r"\]\(((?:\.\./)*)\.\./(models|data)/", r"](\1\2/", text) if page.file.src_dir else text


def on_files(files: Any, config: Any) -> Any:
    for path in (ROOT / "README.md", ROOT / "data/SOURCES.md", *sorted(ROOT.glob("models/*.md"))):
        name = "index.md" if path.name == "README.md" else path.relative_to(ROOT).as_posix()
        text = re.sub(r"\]\((\.\./)?docs/", r"](\1", path.read_text("utf-8"))
        files.append(File.generated(config, name, content=text))
    return files
