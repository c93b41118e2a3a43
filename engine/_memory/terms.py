"""Turns text into the terms that are searched."""

import re
import zlib

import Stemmer

_WORD = re.compile(r"[^\W_]+")
_NO_SUBJECT = """
    a about after again ago ah all already also always am an and another any anymore anything anyway are aren arent as
    at back be because been before being bit both btw but by can cannot cant could couldn d did didn didnt do does
    doesn doesnt doing don done dont down each earlier else even ever every for from get gets getting go goes going
    gonna got gotta had haha has hasn have haven havent having he hello her here hers herself hes hey hi him himself
    his hmm how hows i id idk if im in into is isn isnt it its itself ive just kind kinda knew know let lets like ll
    lmao lol lot m many may maybe me mention mentioned might mine more most much must my myself nah never no nope nor
    not now of off oh ok okay omg on once one only or other our ours out over own please pls pretty quite r rather re
    really recall remember remind rn s said same say she shes should shouldn so some something sort still such sure t
    tbh tell than thank thanks that thats the their them then there theres these they theyre thing things think this
    those though through to today told too u ugh um under until up ur us ve very wanna want was wasn wasnt way we well
    went were what whats when whens where wheres which while who whom whos whose why will with won wont would wouldn
    wow y ya yeah yep yes yet you your youre yours yourself
"""
_STOP_WORDS = frozenset(_NO_SUBJECT.split())


def spelt_terms(text: str) -> dict[int, str]:
    """A term is a word's stem, as a number. Each comes with its word. Words that name no subject are left out."""
    words = [word for word in _WORD.findall(text.casefold()) if word not in _STOP_WORDS]
    stems = Stemmer.Stemmer("english", 0).stemWords(words)  # A stemmer cannot be shared between threads.
    return {zlib.crc32(stem.encode()): word for stem, word in zip(stems, words, strict=True)}
