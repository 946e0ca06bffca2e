"""Made-up English, and a rule-made treebank of any text, for test models to learn from."""

import random
import re
import zlib

UPOS = ("NOUN", "VERB", "ADJ", "PRON", "AUX", "ADP", "DET", "PROPN", "ADV", "NUM", "PART", "X")
_COMMON = (
    "the a of and to in is was it that we they she her for on with at cat dog house river walked "
    "reads books quickly don't she's it's can't we'll Paris Ada 7 1999"
)
_TOKEN = re.compile(r"\w+(?:'\w+)?|\S")


def prose(sentences, seed=0):
    """Frequent words and a long tail of invented ones, in paragraphs of about four sentences."""
    chance = random.Random(seed)

    def word():
        if chance.random() < 0.7:
            return chance.choice(_COMMON.split()) + "," * (chance.random() < 0.05)
        syllables = range(chance.randint(1, 3))
        stem = "".join(chance.choice("bdklmnprstv") + chance.choice("aeiou") for _ in syllables)
        return stem + chance.choice(("", "", "s", "ed", "ing", "'s"))

    parts = []
    for _ in range(sentences):
        text = " ".join(word() for _ in range(chance.randint(2, 22))).rstrip(",")
        parts += [text[0].upper(), text[1:], chance.choice("....?!")]
        parts.append(chance.choice((" ", " ", "\n", "\n\n")))
    return "".join(parts).rstrip() + "\n"


def paragraphs(text):
    return [" ".join(part.split()) for part in re.split(r"\n\s*\n", text) if part.strip()]


def labels(paragraph):
    """The tokenizer's training labels."""
    digits = ["0"] * len(paragraph)
    for match in _TOKEN.finditer(paragraph):
        closes = match[0] in ".?!" or match.end() == len(paragraph)
        digits[match.end() - 1] = str(1 + closes + 2 * (len(_words(match[0])) > 1))
    return "".join(digits)


def treebank(text, feature_keys=4):
    """CoNLL-U in which tags are a hash of the word, and lemmas lack its ending."""
    blocks = []
    for paragraph in paragraphs(text):
        for sentence in re.findall(r"[^.?!]*[.?!]|[^.?!]+", paragraph):
            lines, count = [], 0
            for token in _TOKEN.findall(sentence):
                if len(words := _words(token)) > 1:
                    lines.append(f"{count + 1}-{count + 2}\t{token}" + "\t_" * 8)
                for word in words:
                    count += 1
                    columns = _columns(word, feature_keys)
                    lines.append(f"{count}\t{word}\t{columns}\t{count - 1}\tdep\t_\t_")
            blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n\n"


def _words(token):
    cut = token.find("'")
    return [token[:cut], token[cut:]] if cut > 0 else [token]


def _columns(word, feature_keys):
    code = zlib.crc32(word.lower().encode())
    upos = UPOS[code % len(UPOS)] if word[-1].isalnum() else "PUNCT"
    xpos = "-".join([upos[0], "abcd"[code // 16 % 4], "xy"[code // 64 % 2]][: 1 + code // 256 % 3])
    names = ["NumForm", "Number", *(f"Key{key:02}" for key in range(feature_keys - 2))]
    feats = [f"{name}=V{code // 7 % 4}" for bit, name in enumerate(names) if code >> bit & 3 == 0]
    lemma = word if upos == "PROPN" else re.sub(r"(?<=..)(s|ed|ing)$", "", word.lower())
    return f"{lemma}\t{upos}\t{xpos}\t{'|'.join(feats) or '_'}"
