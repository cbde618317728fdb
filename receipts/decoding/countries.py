"""Tells from a receipt's text which country it comes from.

Each kind of clue, such as a phone number, a tax number or a postcode, gives one vote to every
country that it fits. The countries with the most votes are the likely ones.
"""

import re
from collections import Counter
from functools import lru_cache

# The countries that can be told, by ISO 3166 code, each with its calling code. North America has
# a form of phone number of its own, below.
_CALLING_CODES = """
    AE 971  AT 43   AU 61   BE 32   BG 359  BR 55   CH 41   CN 86   CY 357  CZ 420  DE 49   DK 45
    EE 372  ES 34   FI 358  FR 33   GB 44   GR 30   HK 852  HR 385  HU 36   ID 62   IE 353  IL 972
    IN 91   IS 354  IT 39   JP 81   KR 82   LK 94   LT 370  LU 352  LV 371  MT 356  MX 52   MY 60
    NL 31   NO 47   NP 977  NZ 64   PH 63   PK 92   PL 48   PT 351  RO 40   SE 46   SG 65   SI 386
    SK 421  TH 66   TR 90   TW 886  UA 380  VN 84   ZA 27   AR 54   CL 56   CO 57
    JO 962  KW 965  OM 968  TN 216
"""
_COUNTRY_OF_CALLING_CODE = {
    code: country for country, code in re.findall(r"(\w+) (\d+)", _CALLING_CODES)
}
COUNTRIES = frozenset({*_COUNTRY_OF_CALLING_CODE.values(), "US", "CA"})

# These three name their country. They are matched in upper case, as are the clues below.
_PHONE = re.compile(
    rf"(?:\+ ?|(?:TEL|FON|PHONE|FAX)\D{{0,6}}00)({'|'.join(_COUNTRY_OF_CALLING_CODE)})"
    r"(?:[ ()/.-]{0,3}\d){7}"
)
_VAT_NUMBER = re.compile(
    r"(?<![A-Z])(AT(?=U)|BE|BG|CZ|DE|DK|EE|EL|FI|FR|GB|HR|HU|IT|LT|LU|LV|NL|PL|PT|RO|SE|SI|SK)"
    r"[ U]?\d(?:[ .]?\d){7,11}(?!\d)"
)
_WEB_ADDRESS = re.compile(r"(?:WWW\.|://|\w@)[\w.-]{2,60}\.([A-Z]{2})(?![\w.-])")
_OTHER_SPELLINGS = {"EL": "GR", "UK": "GB"}

_STATES = (
    "AL|AK|AZ|AR|CA|CO|CT|DE|DC|FL|GA|HI|ID|IL|IN|IA|KS|KY|LA|ME|MD|MA|MI|MN|MS|MO|MT|NE|NV|NH|NJ|"
    "NM|NY|NC|ND|OH|OK|OR|PA|PR|RI|SC|SD|TN|TX|UT|VT|VA|WA|WV|WI|WY"
).replace("O", "[O0]")  # OCR cannot tell the letter from the digit.
# Forms of address, and the countries that each fits. "ID 12345" is Idaho only after a comma.
_ADDRESSES = {
    r"(?<![A-Z\d])[ABCEGHJ-NPRSTVXY]\d[A-Z] \d[A-Z]\d\b": "CA",
    r"\b(ON|QC|BC|AB|MB|NS),? ?[A-Z]\d[A-Z]\d[A-Z]\d\b": "CA",
    r"\b(NSW|VIC|QLD) ?\d{4}\b": "AU",
    rf"[A-Z]{{3}}(, ?| (?!ID|[O0]R|IN|C[O0]))({_STATES})[.,]? ?\d{{5}}(?!\d)": "US",
    rf"[A-Z]{{3}}, ({_STATES})$": "US",
    r"(?<![\d-])(\(\d{3}\) ?|[2-9]\d\d[-.])\d{3}[-.]\d{4}(?!\d)": "US CA",  # A phone number.
    r"\b[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}$": "GB",
    r"\bSINGAPORE,? ?\(?\d{6}\b": "SG",
    r"\bHONG ?KONG\b|\bKOWLOON\b|香港": "HK",
}
# What tills call their taxes, tax numbers and kinds of company, and where they call them so.
_WORDS = {
    "MWST|UST": "DE AT CH",
    "BTW": "NL BE",
    "TVA": "FR BE LU CH RO",
    "IVA": "ES IT PT MX AR CL CO",
    "RFC": "MX",
    "CUIT": "AR",
    "RUT": "CL",
    "NIT": "CO",
    "MOMS": "SE DK",
    "DPH|DIČ": "CZ SK",
    "PDV|OIB": "HR",
    "PTU|NIP": "PL",
    "ΦΠΑ|ΑΦΜ": "GR",
    "PVM": "LT",
    "KMKR": "EE",
    "MVA": "NO",
    "CVR": "DK",
    "ALV": "FI",
    "ÁFA": "HU",
    "KDV": "TR",
    "KVK": "NL",
    "SIRET": "FR",
    "CIF|NIF": "ES PT",
    "CNPJ": "BR",
    "NPWP|PPN": "ID",
    "GSTIN|CGST|SGST": "IN",
    "HST|QST|TPS|TVQ": "CA",
    r"A\.?B\.?N": "AU",
    "SALES TAX": "US",
    r"SDN\.? ?BHD": "MY",
    r"PTE\.? ?LTD|UEN": "SG",
}
# A word that many other countries print as well only adds weight to another clue.
_NEVER_ENOUGH = ("SALES TAX",)


@lru_cache(maxsize=1)  # Each date and each amount of a receipt asks about the same page.
def likely_countries(page: str) -> frozenset[str]:
    """Return the ISO 3166 codes of the countries that fit the text best. There may be none."""
    page = page.upper()
    named = (
        {_COUNTRY_OF_CALLING_CODE[code] for code in _PHONE.findall(page)},
        {_OTHER_SPELLINGS.get(code) or code for code in _VAT_NUMBER.findall(page)},
        {_OTHER_SPELLINGS.get(code) or code for code in _WEB_ADDRESS.findall(page)} & COUNTRIES,
    )
    votes = Counter(country for countries in named for country in countries)
    for pattern, countries in _ADDRESSES.items():
        if re.search(pattern, page, re.MULTILINE):
            votes.update(countries.split())
    weak_votes: Counter[str] = Counter()
    for words, countries in _WORDS.items():
        if re.search(rf"\b(?:{words})\b", page):
            (weak_votes if words in _NEVER_ENOUGH else votes).update(countries.split())
    totals = {country: count + weak_votes[country] for country, count in votes.items()}
    best = max(totals.values(), default=0)
    return frozenset(country for country, total in totals.items() if total == best)
