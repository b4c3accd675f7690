"""All that a chat says reaches the model, whatever its template would leave out."""

import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers.utils.chat_template_utils import render_jinja_template

from lookaway.completion.messages import for_template, whole_arguments
from lookaway.models.chat_template import TemplateShows
from lookaway.models.model import CPU_MODEL, Model
from tests.support.service import user

PARTS = "{% for part in m.content %}{{ part.text }}{% endfor %}"
CONTENT = "{% if m.content is string %}{{ m.content }}{% else %}" + PARTS + "{% endif %}"
CALLS = "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}"
REFUSE = "{{ raise_exception('No.') }}"


def each(body):
    return "{% for m in messages %}" + body + "\n{% endfor %}"


# Each has a habit of one family's published template.
TEMPLATES = {
    "shows all": each("{{ m.name }}" + CONTENT + CALLS),
    "knows no tools": each("{% if m.role != 'tool' %}" + CONTENT + "{% endif %}"),
    "drops a later system": each(
        "{% if loop.first or m.role != 'system' %}" + CONTENT + CALLS + "{% endif %}"
    ),
    "refuses a later system": each(
        "{% if m.role == 'system' and not loop.first %}" + REFUSE + "{% endif %}" + CONTENT
    ),
    "refuses a system with images": each(
        "{% if messages[0].role == 'system' and m.content is not string"
        " and m.content | rejectattr('type', 'eq', 'text') | list %}" + REFUSE + "{% endif %}"
        "{% if m.role == 'system' %}{{ m.content | trim }}{% else %}" + CONTENT + "{% endif %}"
    ),
    "drops the text beside calls": each(
        "{% if m.tool_calls %}" + CALLS + "{% else %}" + CONTENT + "{% endif %}"
    ),
    "reads only lists": each(PARTS),
}


def call(arguments):
    return {"id": "1", "type": "function", "function": {"name": "add", "arguments": arguments}}


def chat():
    return [
        {"role": "system", "content": "w00"},
        user("w01", "w02") | {"role": "developer"},
        user({"url": "an image"}, "w04") | {"name": "w03"},
        {"role": "assistant", "content": "w05", "tool_calls": [call('{"a": "w06"}')]},
        user("w07", "w08") | {"role": "tool", "tool_call_id": "1"},
        {"role": "developer", "content": "w09"},
        {"role": "user", "content": "w11", "name": "w10"},
        {"role": "system", "content": "w12"},
    ]


@pytest.mark.parametrize("name", [*TEMPLATES, "SmolVLM"])
def test_every_word_reaches_the_prompt_in_its_order(name):
    if template := TEMPLATES.get(name):
        shows = TemplateShows.of(template)
    else:
        folder = Model.find(CPU_MODEL).fetch()
        template = json.loads((folder / "chat_template.json").read_text())["chat_template"]
        shows = TemplateShows.read(folder, {})
    [prompt], _ = render_jinja_template([for_template(chat(), shows, False)], None, None, template)
    places = [prompt.index(f"w{number:02}") for number in range(13)]
    assert places == sorted(places)
    assert "'text'" not in prompt


def test_what_a_template_shows_keeps_its_role():
    def roles(name):
        shows = TemplateShows.of(TEMPLATES[name])
        return " ".join(message["role"] for message in for_template(chat(), shows, False))

    assert roles("shows all") == "system system user assistant tool system user system"
    assert roles("drops a later system") == "system user assistant tool user user user"


def test_an_answer_that_is_continued_stays_the_text_that_it_was():
    answer = user("It is", " 1") | {"role": "assistant", "name": "tutor"}
    shows = TemplateShows.of(TEMPLATES["reads only lists"])
    assert for_template([user("Hi"), answer], shows, True)[-1]["content"] == "It is 1"


@given(st.dictionaries(st.text(max_size=3), st.text(max_size=4) | st.lists(st.integers(-9, 99))))
def test_arguments_that_were_cut_anywhere_become_an_object(arguments):
    written = json.dumps(arguments)
    for end in range(len(written)):
        assert isinstance(orjson.loads(whole_arguments(written[:end])), dict)
    assert json.loads(whole_arguments(written)) == arguments


@pytest.mark.parametrize(
    ("arguments", "read"),
    [(None, {}), (" ", {}), ('{"a": 2, "b": "th', {"a": 2, "b": "th"}), ("2", {"arguments": "2"})],
)
def test_what_was_written_of_the_arguments_is_kept(arguments, read):
    assert json.loads(whole_arguments(arguments)) == read


def test_a_call_that_was_cut_off_can_be_sent_back(service):
    def prompt_tokens(arguments):
        answer = {"role": "assistant", "content": None, "tool_calls": [call(arguments)]}
        result = {"role": "tool", "tool_call_id": "1", "content": "That was cut off."}
        return service.chat(user("Add"), answer, result, max_tokens=1).usage.prompt_tokens

    assert prompt_tokens(None) == prompt_tokens("") < prompt_tokens('{"a": "lo')
