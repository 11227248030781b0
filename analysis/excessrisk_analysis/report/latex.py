"""Any text as LaTeX that pdflatex compiles with no package. A character that it cannot show becomes [U+4E2D]."""

import re
import unicodedata


def _table(pairs: str, template: str) -> dict[str, str]:
    """From words such as "≤le", each a character followed by what goes into the template."""
    return {word[0]: template % word[1:] for word in pairs.split()}


_MATH_COMMANDS = """
    αalpha βbeta γgamma δdelta εepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho σsigma τtau
    υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega
    ϵepsilon ϑvartheta ϕphi ϖvarpi ϱvarrho ςvarsigma ∆Delta ℓell ℏhbar ℘wp ℜRe ℑIm ℵaleph
    ±pm ∓mp ×times ÷div ·cdot ⋅cdot ∙bullet ∘circ ∗ast ⋆star ★star ⋄diamond ◇diamond ○bigcirc ●bullet ∖setminus
    ⊕oplus ⊖ominus ⊗otimes ⊘oslash ⊙odot ∧wedge ∨vee ¬neg ∩cap ∪cup ⊎uplus ⊓sqcap ⊔sqcup ≀wr △bigtriangleup
    ▽bigtriangledown ◁triangleleft ▷triangleright √surd ∞infty ∂partial ∇nabla ∑sum ∏prod ∐coprod ∫int ∮oint
    ⋂bigcap ⋃bigcup ⋀bigwedge ⋁bigvee ∀forall ∃exists ∅emptyset ∠angle ⊤top ⊥bot ⟂perp ⊢vdash ⊣dashv ⊨models
    ≤le ≥ge ⩽le ⩾ge ≦le ≧ge ≠ne ≈approx ∼sim ≃simeq ≅cong ≡equiv ≍asymp ≐doteq ∝propto ≪ll ≫gg ≺prec ≻succ ⪯preceq
    ⪰succeq ≼preceq ≽succeq ∈in ∉notin ∋ni ⊂subset ⊃supset ⊆subseteq ⊇supseteq ⊑sqsubseteq ⊒sqsupseteq ∣mid ∥parallel
    ‖Vert ⋈bowtie ⟨langle ⟩rangle 〈langle 〉rangle ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil ⋯cdots ⋮vdots ⋱ddots
    →to ←leftarrow ↔leftrightarrow ↑uparrow ↓downarrow ↕updownarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ⇑Uparrow
    ⇓Downarrow ⇕Updownarrow ↦mapsto ↗nearrow ↘searrow ↙swarrow ↖nwarrow ↩hookleftarrow ↪hookrightarrow
    ⟶longrightarrow ⟵longleftarrow ⟷longleftrightarrow ⟹Longrightarrow ⟸Longleftarrow ⟺Longleftrightarrow
    ⟼longmapsto ⇀rightharpoonup ↼leftharpoonup ⇌rightleftharpoons ♭flat ♮natural ♯sharp ♠spadesuit ♣clubsuit
    ♡heartsuit ♥heartsuit ♢diamondsuit ♦diamondsuit
"""
_FORMULAS = r"""
    −- ′' ″'' ‴''' °^\circ µ\mu ≔:= ⁄/ ∕/ ∶: ∛\sqrt[3]{} ∜\sqrt[4]{} ∬\int\!\!\int ≜\stackrel{\triangle}{=}
    ≲\stackrel{<}{\sim} ≳\stackrel{>}{\sim} ⫫\perp\!\!\!\perp ✓\surd ✔\surd ✗\times ✘\times
"""
_TEXT_COMMANDS = r"""
    \textbackslash ~textasciitilde ^textasciicircum |textbar <textless >textgreater ßss æae ÆAE œoe ŒOE øo ØO łl ŁL
    ıi ȷj ¡textexclamdown ¿textquestiondown –textendash —textemdash ‘textquoteleft ’textquoteright “textquotedblleft
    ”textquotedblright …dots †dag ‡ddag §S ¶P •textbullet £pounds €texteuro ¥textyen ¢textcent ©copyright
    ®textregistered ™texttrademark ‰textperthousand ‱textpertenthousand №textnumero ¤textcurrency ¦textbrokenbar
    ₩textwon ₦textnaira ₱textpeso ₫textdong ฿textbaht ƒtextflorin ※textreferencemark ℧textmho ♪textmusicalnote
"""
# The default font lacks these, but every LaTeX has the encoding T1.
_T1_COMMANDS = """
    ðdh ÐDH þth ÞTH đdj ĐDJ ŋng ŊNG «guillemotleft »guillemotright ‹guilsinglleft ›guilsinglright „quotedblbase
    ‚quotesinglbase
"""
_IN_T1 = r"{\fontencoding{T1}\selectfont%s}"

_SYMBOLS = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after \\ these would be read as its arguments
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο‐‑‒―ʼ", "ABEZHIKMNOPTXo----'", strict=True)),
    '"': r"\texttt{\char34}",
    **_table(_MATH_COMMANDS, "$\\%s$"),
    **_table(_FORMULAS, "$%s$"),
    **_table(_TEXT_COMMANDS, "\\%s{}"),
    **_table(_T1_COMMANDS, _IN_T1 % "\\%s"),
}


def _by_mark(commands: dict[str, str]) -> dict[str, str]:
    return {unicodedata.lookup(f"COMBINING {name}"): command for name, command in commands.items()}


_TEXT_ACCENTS = _by_mark(
    {
        "GRAVE ACCENT": r"\`{%s}",
        "ACUTE ACCENT": r"\'{%s}",
        "CIRCUMFLEX ACCENT": r"\^{%s}",
        "TILDE": r"\~{%s}",
        "MACRON": r"\={%s}",
        "OVERLINE": r"\={%s}",
        "BREVE": r"\u{%s}",
        "DOT ABOVE": r"\.{%s}",
        "DIAERESIS": r"\"{%s}",
        "RING ABOVE": r"\r{%s}",
        "DOUBLE ACUTE ACCENT": r"\H{%s}",
        "CARON": r"\v{%s}",
        "DOT BELOW": r"\d{%s}",
        "MACRON BELOW": r"\b{%s}",
        "CEDILLA": r"\c{%s}",
        "COMMA BELOW": r"\textcommabelow{%s}",
        "OGONEK": _IN_T1 % r"\k{%s}",
    }
)
_MATH_ACCENTS = _by_mark(
    {
        "GRAVE ACCENT": r"\grave",
        "ACUTE ACCENT": r"\acute",
        "CIRCUMFLEX ACCENT": r"\hat",
        "TILDE": r"\tilde",
        "MACRON": r"\bar",
        "OVERLINE": r"\bar",
        "BREVE": r"\breve",
        "DOT ABOVE": r"\dot",
        "DIAERESIS": r"\ddot",
        "RING ABOVE": r"\mathring",
        "CARON": r"\check",
        "RIGHT ARROW ABOVE": r"\vec",
        "LONG SOLIDUS OVERLAY": r"\not",
    }
)
_ABOVE = 230  # the combining class of a mark that stands over its letter


def escape(text: str) -> str:
    text = re.sub(r"(^|[( ])-(?=\d)", r"\1−", text)
    return "".join(_shown(letter) or _code_points(letter) for letter in _letters(text))


def unprintable(text: str) -> str:
    """The characters of this text that `escape` writes as code points, each once."""
    return "".join(dict.fromkeys(letter for letter in _letters(text) if not _shown(letter)))


def _letters(text: str) -> list[str]:
    """Each character together with its accents. What has no appearance of its own is left out."""
    letters: list[str] = []
    for char in unicodedata.normalize("NFC", text):
        if unicodedata.category(char) == "Cf" or unicodedata.name(char, "").startswith("VARIATION SELECTOR"):
            continue
        if unicodedata.combining(char) and letters:
            letters[-1] += char
        else:
            letters.append(char)
    return letters


def _code_points(letter: str) -> str:
    return "".join(f"{{[}}U+{ord(char):04X}{{]}}" for char in letter)


def _shown(letter: str) -> str | None:
    if letter in _SYMBOLS:
        return _SYMBOLS[letter]
    if letter.isspace():
        return " "
    if letter.isascii():
        return letter if letter.isprintable() else None
    base, *marks = list(unicodedata.normalize("NFD", letter))
    return _accented(base, marks) if marks else _variant(base)


def _accented(base: str, marks: list[str]) -> str | None:
    latex = _shown(base)
    if latex is None or base.isspace():
        return None
    is_plain_letter = re.fullmatch(r"[A-Za-z]|\\[A-Za-z]{1,2}\{\}", latex) is not None
    if base in "ij" and any(unicodedata.combining(mark) == _ABOVE for mark in marks):
        latex = f"\\{base}"  # without its dot
    if is_plain_letter and marks[0] in _TEXT_ACCENTS:
        latex = _TEXT_ACCENTS[marks[0]] % latex
        marks = marks[1:]
    # Accents stack, and sit on symbols, only in a formula.
    for mark in marks:
        if mark not in _MATH_ACCENTS:
            return None
        formula = re.fullmatch(r"\$([^$]+)\$", latex)
        inner = formula[1] if formula else rf"\mbox{{{latex}}}"
        latex = f"${_MATH_ACCENTS[mark]}{{{inner}}}$"
    return latex


def _variant(char: str) -> str | None:
    """A character that Unicode defines as a form of others: a subscript, a script letter, a fraction, a ligature."""
    kind, *codes = unicodedata.decomposition(char).split() or [""]
    parts = [_shown(letter) for letter in _letters("".join(chr(int(code, 16)) for code in codes))]
    if not parts or None in parts:
        return None
    latex = "".join(filter(None, parts))
    name = unicodedata.name(char)
    if kind == "<super>":
        return rf"\textsuperscript{{{latex}}}"
    if kind == "<sub>":
        return rf"\textsubscript{{{latex}}}"
    if kind == "<fraction>":
        return f"{{\\footnotesize {latex}}}"
    if kind == "<font>" and latex.isalnum():
        if "SCRIPT" in name and latex.isupper():
            return rf"$\mathcal{{{latex}}}$"
        return rf"$\mathbf{{{latex}}}$" if "BOLD" in name or "DOUBLE-STRUCK" in name else f"${latex}$"
    return latex
