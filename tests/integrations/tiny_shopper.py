"""A tiny language model that needs no download. Each of its replies is one token, drawn at random."""

import json

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast
from trl.chat_template_utils import qwen3_instruct_2507_chat_template


def calls(*named_arguments):
    written = (json.dumps({"name": name, "arguments": arguments}) for name, arguments in named_arguments)
    return "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in written)


def save_tiny_shopper(folder, replies, pages):
    """It learns its words from the `pages`, which keeps episodes short."""
    by_bytes = Tokenizer(models.BPE())
    by_bytes.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    by_bytes.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False)
    by_bytes.train_from_iterator(pages, trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=by_bytes, eos_token="<|im_end|>", pad_token="<|endoftext|>")
    tokenizer.chat_template = qwen3_instruct_2507_chat_template
    tokenizer.add_tokens(replies)
    tokenizer.save_pretrained(folder)

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=16384, **sizes, **ends))
    # After the line feed that opens its turn comes a reply, and after anything else the turn's end.
    (line_feed,) = tokenizer.encode("\n")
    with torch.no_grad():
        read, written = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        read[:, 0], read[line_feed, 0] = -1, 1
        written[tokenizer.eos_token_id, 0] = -6
        written[tokenizer.convert_tokens_to_ids(replies), 0] = 6
    model.save_pretrained(folder)
