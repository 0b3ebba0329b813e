"""The openai and instructor packages, unmodified, against the server at the URL given.

tests/it/serve/clients.rs starts that server, and scripts its first tier.
"""

import base64
import json
import shutil
import sys
import unittest
from pathlib import Path
from typing import Any, Literal

import instructor
import openai
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from pydantic import BaseModel, Field

URL = sys.argv.pop(1) + "/v1"
GROUNDED_URL = sys.argv.pop(1) + "/v1"
CLIENT = openai.OpenAI(base_url=URL, api_key="sesame")
CHAT = CLIENT.chat.completions
MODEL = "rightshape"
WEATHER: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
TOOLS: Any = [{"type": "function", "strict": False, **WEATHER["function"]}]


class Pet(BaseModel):
    kind: Literal["cat", "dog"]
    name: str | None


class Person(BaseModel):
    name: str
    age: int = Field(le=120)
    pets: list[Pet]


ADA = Person(name="Ada", age=36, pets=[Pet(kind="cat", name=None)])


def ask(question: str) -> list[ChatCompletionMessageParam]:
    return [{"role": "user", "content": question}]


class OpenAI(unittest.TestCase):
    def test_models_and_the_key(self) -> None:
        self.assertIn(MODEL, [model.id for model in CLIENT.models.list()])
        self.assertRaises(openai.NotFoundError, CLIENT.models.retrieve, "other")
        self.assertRaises(openai.AuthenticationError, openai.OpenAI(base_url=URL, api_key="wrong").models.list)

    def test_parse(self) -> None:
        completion = CHAT.parse(model=MODEL, messages=ask("Ada"), response_format=Person)
        self.assertEqual((completion.choices[0].message.parsed, completion.model), (ADA, "small"))
        self.assertEqual((completion.model_extra or {})["rightshape"]["path"], "repaired")

    def test_a_schemas_description_reaches_the_prompt(self) -> None:
        described: Any = {
            "name": "name",
            "description": "Who wrote the first program",
            "schema": Name.model_json_schema(),
        }
        chat = CHAT.create(
            model=MODEL, messages=ask("Who?"), response_format={"type": "json_schema", "json_schema": described}
        )
        text: Any = {"format": {"type": "json_schema", **described}}
        response = CLIENT.responses.create(model=MODEL, input="Who?", text=text)
        self.assertEqual([chat.choices[0].message.content, response.output_text], ['{"name":"Lovelace"}'] * 2)

    def test_json_object(self) -> None:
        completion = CHAT.create(model=MODEL, messages=ask("Ada"), response_format={"type": "json_object"})
        self.assertEqual(json.loads(completion.choices[0].message.content or "")["name"], "Ada")

    def test_a_failed_check_is_typed(self) -> None:
        with self.assertRaises(openai.UnprocessableEntityError) as caught:
            CHAT.parse(model=MODEL, messages=ask("Methuselah"), response_format=Person)
        self.assertEqual((caught.exception.type, caught.exception.code), ("check_failed", "out_of_range"))

    def test_a_call_and_its_result(self) -> None:
        messages = ask("Is it cold in Ghent?")
        message = CHAT.create(model=MODEL, messages=messages, tools=[WEATHER]).choices[0].message
        [call] = message.tool_calls or []
        assert call.type == "function"
        self.assertEqual((call.function.name, json.loads(call.function.arguments)), ("get_weather", {"city": "Ghent"}))
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": "9 degrees"}]  # type: ignore[list-item]
        choice = CHAT.create(model=MODEL, messages=messages, tools=[WEATHER]).choices[0]
        self.assertEqual((choice.message.content, choice.message.tool_calls), ("It is 9 degrees.", None))

    def test_streams(self) -> None:
        chunks = CHAT.create(model=MODEL, messages=ask("Hi"), stream=True)
        self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in chunks), "Hello there.")
        with CHAT.stream(model=MODEL, messages=ask("Ada"), response_format=Person) as parsed:
            self.assertEqual(parsed.get_final_completion().choices[0].message.parsed, ADA)
        with CHAT.stream(model=MODEL, messages=ask("Ghent"), tools=[WEATHER]) as called:
            [call] = called.get_final_completion().choices[0].message.tool_calls or []
            self.assertEqual(json.loads(call.function.arguments), {"city": "Ghent"})


class Responses(unittest.TestCase):
    def test_text_and_parse(self) -> None:
        self.assertEqual(CLIENT.responses.create(model=MODEL, input="Hi").output_text, "Hello there.")
        response = CLIENT.responses.parse(model=MODEL, instructions="Be brief.", input="Ada", text_format=Person)
        self.assertEqual((response.output_parsed, response.status, response.model), (ADA, "completed", "small"))
        self.assertRegex(response._request_id or "", "^req_")
        openai.types.responses.Response.model_validate(CLIENT.responses.create(model=MODEL, input="Hi").to_dict())

    def test_a_call_and_its_result(self) -> None:
        items: Any = [{"role": "user", "content": "Is it cold in Ghent?"}]
        [call] = CLIENT.responses.create(model=MODEL, input=items, tools=TOOLS).output
        assert call.type == "function_call"
        self.assertEqual((call.name, json.loads(call.arguments)), ("get_weather", {"city": "Ghent"}))
        items += [call, {"type": "function_call_output", "call_id": call.call_id, "output": "9 degrees"}]
        self.assertEqual(CLIENT.responses.create(model=MODEL, input=items, tools=TOOLS).output_text, "It is 9 degrees.")

    def test_streams(self) -> None:
        events = list(CLIENT.responses.create(model=MODEL, input="Hi", stream=True))
        self.assertEqual([event.sequence_number for event in events], list(range(len(events))))
        deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
        self.assertEqual(("".join(deltas), events[-1].type), ("Hello there.", "response.completed"))
        with CLIENT.responses.stream(model=MODEL, input="Ada", text_format=Person) as parsed:
            self.assertEqual(parsed.get_final_response().output_parsed, ADA)
        with CLIENT.responses.stream(model=MODEL, input="Ghent", tools=TOOLS) as called:
            [call] = called.get_final_response().output
            assert call.type == "function_call"
            self.assertEqual(json.loads(call.arguments), {"city": "Ghent"})

    def test_stored_state_is_refused_by_name(self) -> None:
        stateful: dict[str, Any] = {"previous_response_id": "resp_1", "conversation": "c", "background": True}
        for name, value in stateful.items():
            with self.subTest(name), self.assertRaisesRegex(openai.BadRequestError, f"`{name}` needs stored state"):
                CLIENT.responses.create(model=MODEL, input="Hi", **{name: value})
        with self.assertRaisesRegex(openai.APIStatusError, "stored state"):
            CLIENT.responses.retrieve("resp_1")


def inline(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


class Files(unittest.TestCase):
    PAGE = inline("text/html", b"<p>&#65;da keeps a cat.</p>")

    def test_a_file_is_read_on_both_routes(self) -> None:
        part: Any = {"type": "file", "file": {"filename": "note.html", "file_data": self.PAGE}}
        completion = CHAT.parse(model=MODEL, messages=[{"role": "user", "content": [part]}], response_format=Person)
        self.assertEqual(completion.choices[0].message.parsed, ADA)
        part = {"type": "input_file", "filename": "note.html", "file_data": self.PAGE}
        response = CLIENT.responses.parse(model=MODEL, input=[{"role": "user", "content": [part]}], text_format=Person)
        self.assertEqual(response.output_parsed, ADA)

    @unittest.skipUnless(shutil.which("tesseract"), "OCR needs Tesseract")
    def test_an_image_is_read_on_both_routes(self) -> None:
        scan = inline("image/png", (Path(__file__).parents[1] / "data/documents/scan.png").read_bytes())
        part: Any = {"type": "image_url", "image_url": {"url": scan}}
        completion = CHAT.create(model=MODEL, messages=[{"role": "user", "content": [part]}])
        self.assertEqual(completion.choices[0].message.content, "That is a bill.")
        part = {"type": "input_image", "image_url": scan, "detail": "auto"}
        response = CLIENT.responses.create(model=MODEL, input=[{"role": "user", "content": [part]}])
        self.assertEqual(response.output_text, "That is a bill.")

    def test_no_url_is_fetched(self) -> None:
        part: Any = {"type": "image_url", "image_url": {"url": URL + "/models"}}
        with self.assertRaisesRegex(openai.BadRequestError, "no URL is fetched"):
            CHAT.create(model=MODEL, messages=[{"role": "user", "content": [part]}])
        part = {"type": "input_file", "file_url": URL + "/models"}
        with self.assertRaisesRegex(openai.BadRequestError, "no URL is fetched"):
            CLIENT.responses.create(model=MODEL, input=[{"role": "user", "content": [part]}])


class Grounded(unittest.TestCase):
    """Against a server that was started with --grounded."""

    def test_an_unchanged_client_gets_no_invented_value(self) -> None:
        client = openai.OpenAI(base_url=GROUNDED_URL, api_key="unused")
        with self.assertRaises(openai.UnprocessableEntityError) as caught:
            client.chat.completions.parse(model=MODEL, messages=ask("Ada"), response_format=Person)
        self.assertEqual(caught.exception.code, "ungrounded")
        with self.assertRaises(openai.UnprocessableEntityError):
            client.responses.parse(model=MODEL, input="Ada", text_format=Person)
        self.assertEqual(client.responses.parse(model=MODEL, input="Ada, 36", text_format=Person).output_parsed, ADA)


class Instructor(unittest.TestCase):
    def test_every_mode(self) -> None:
        for mode in instructor.Mode.TOOLS, instructor.Mode.JSON_SCHEMA, instructor.Mode.JSON:
            with self.subTest(mode):
                client = instructor.from_openai(CLIENT, mode=mode)
                # The last mode sends no schema, so it is Pydantic that would turn "Cat" down.
                shape = Name if mode == instructor.Mode.JSON else Person
                answer = client.create(model=MODEL, messages=ask("Ada"), response_model=shape)
                self.assertEqual(answer.model_dump(), ADA.model_dump(include=set(shape.model_fields)))

    def test_partial_streaming(self) -> None:
        parts = instructor.from_openai(CLIENT).create_partial(model=MODEL, messages=ask("Ada"), response_model=Person)
        self.assertEqual(list(parts)[-1].model_dump(), ADA.model_dump())


class Name(BaseModel):
    name: str


if __name__ == "__main__":
    unittest.main()
