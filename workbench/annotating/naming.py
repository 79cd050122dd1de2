"""What file names and folders say: labels made of their parts, and short captions that tell them apart."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

SEPARATORS = "_- ."
_BETWEEN_LETTER_AND_DIGIT = r"(?<=\d)(?=[^\W\d_])|(?<=[^\W\d_])(?=\d)"


class NameParts:
    """The images' names, cut into parts: each folder is one, and the file's name gives the rest.

    An image that has another number of folders or parts than most is among `others`. Its parts would not line up
    with theirs, so it gets no label, and never a wrong one.
    """

    def __init__(self, images: Iterable[str], separators: str = SEPARATORS, at_digits: bool = False) -> None:
        """File names are cut at each of `separators`, and with `at_digits` also between a letter and a digit."""
        cuts = [*map(re.escape, separators), *([_BETWEEN_LETTER_AND_DIGIT] if at_digits else [])]
        cut = {}
        for image in images:
            path = PurePosixPath(image)
            cut[image] = path.parts[:-1], re.split("|".join(cuts), path.stem) if cuts else [path.stem]
        counts = Counter((len(folders), len(words)) for folders, words in cut.values())
        usual = counts.most_common(1)[0][0]
        self.folder_count = usual[0]  # the parts that are folders come first
        self.count = sum(usual)
        self.parts = {
            image: [*folders, *words]
            for image, (folders, words) in cut.items()
            if (len(folders), len(words)) == usual
        }
        self.others = [image for image in cut if image not in self.parts]

    def values(self, place: int) -> list[str]:
        """The different values of one part."""
        return list(dict.fromkeys(parts[place] for parts in self.parts.values()))

    def labels(self, names: Sequence[str]) -> dict[str, Mapping[str, str]]:
        """Each image's labels, given a label's name for each part. A part with an empty name is not used.

        Parts that have the same name are joined by "_", so that a date, say, can be one label.
        """
        places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            if name.strip():
                places.setdefault(name.strip(), []).append(place)
        return {
            image: {name: "_".join(parts[place] for place in own) for name, own in places.items()}
            for image, parts in self.parts.items()
        }


def _shared_beginning(texts: Sequence[str]) -> str:
    first, last = min(texts), max(texts)  # in sorted order, all the others lie between these
    same = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    return first[: len(list(same))]


def differing_parts(images: Collection[str]) -> dict[str, str]:
    """Each name without the beginning and the end that all share. A number is never cut in two."""
    names = list(images)
    start = len(_shared_beginning(names).rstrip("0123456789"))
    end = len(_shared_beginning([name[start:][::-1] for name in names]).rstrip("0123456789"))
    short = {name: name[start : len(name) - end] for name in names}
    return short if all(short.values()) else {name: PurePosixPath(name).stem for name in names}


def setting_in_words(title: str) -> str:
    """A recipe's title or an option's path, without its code: "light, shape.modes=5" is "light, shape modes 5"."""
    return re.sub(r"[_=]|(?<=[a-z])\.(?=[a-z])", " ", title)
