"""A method for each command. `tensorloom-cli commands --python` writes this file."""
# ruff: noqa: E501
# fmt: off

from abc import ABC, abstractmethod
from typing import Self

from ._arguments import Elements, Operand, Other, Pairs, Settings, Several, Target


class Commands(ABC):
    @abstractmethod
    def _edited(self, command: str, arguments: dict[str, object]) -> Self: ...

    def add(self, type: str | None = None, placement: Settings | None = None) -> Self:
        """Adds a layer or an op, with working settings and weights, or an input, an output or weights.

        :param type: op type
        :param placement: settings
        """
        return self._edited("add", {"type": type, "placement": placement})

    def set_layer(self, ops: Several | None = None, setting: str | float | None = None, value: str | float | None = None, all_instances: bool | None = None) -> Self:
        """Rebuilds the layers among these ops with one setting changed.

        :param ops: list of op
        :param setting: text
        :param value: text
        :param all_instances: flag
        """
        return self._edited("set_layer", {"ops": ops, "setting": setting, "value": value, "all_instances": all_instances})

    def repeat(self, ops: Several | None = None, count: int | None = None) -> Self:
        """Puts so many instances of these ops in a row.

        :param ops: list of op
        :param count: integer
        """
        return self._edited("repeat", {"ops": ops, "count": count})

    def wire_layer(self, tensor: Target | None = None, ops: Several | None = None) -> Self:
        """Gives the ops of a layer their input.

        :param tensor: tensor
        :param ops: list of op
        """
        return self._edited("wire_layer", {"tensor": tensor, "ops": ops})

    def paste(self, copied: Other | None = None, graph: Target | None = None, joins_inputs: bool | None = None) -> Self:
        """Adds the ops and weights of another model, under names that are free.

        :param copied: model
        :param graph: graph
        :param joins_inputs: flag
        """
        return self._edited("paste", {"copied": copied, "graph": graph, "joins_inputs": joins_inputs})

    def wire(self, tensor: Target | None = None, socket: Operand | Target | None = None) -> Self:
        """Replaces what arrives at an operand or an output.

        :param tensor: tensor
        :param socket: operand or output
        """
        return self._edited("wire", {"tensor": tensor, "socket": socket})

    def add_into(self, tensor: Target | None = None, socket: Operand | Target | None = None) -> Self:
        """Adds a tensor to what arrives at an operand or an output, through a Sum.

        :param tensor: tensor
        :param socket: operand or output
        """
        return self._edited("add_into", {"tensor": tensor, "socket": socket})

    def move_wire(self, wire: Target | None = None, socket: Operand | Target | None = None) -> Self:
        """Takes the end of a wire off its socket, and puts it on another.

        :param wire: part
        :param socket: operand or output
        """
        return self._edited("move_wire", {"wire": wire, "socket": socket})

    def move_readers(self, from_: Target | None = None, to: Target | None = None) -> Self:
        """Has all that reads one tensor read another.

        :param from_: tensor
        :param to: tensor
        """
        return self._edited("move_readers", {"from": from_, "to": to})

    def splice(self, op: Target | None = None, wire: Target | None = None) -> Self:
        """Leads a wire through an op.

        :param op: op
        :param wire: part
        """
        return self._edited("splice", {"op": op, "wire": wire})

    def remove(self, parts: Several | None = None) -> Self:
        """Removes ops with their own weights, inputs, outputs, wires and notes.

        :param parts: list of part
        """
        return self._edited("remove", {"parts": parts})

    def dissolve(self, parts: Several | None = None) -> Self:
        """Removes ops, and has their readers read what they read.

        :param parts: list of part
        """
        return self._edited("dissolve", {"parts": parts})

    def replace(self, ops: Several | None = None, type: str | None = None, sizes: Settings | None = None) -> Self:
        """Makes ops into ops of another type, and keeps their wires.

        :param ops: list of op
        :param type: op type
        :param sizes: settings
        """
        return self._edited("replace", {"ops": ops, "type": type, "sizes": sizes})

    def replace_all(self, ops: Several | None = None, type: str | None = None, sizes: Settings | None = None) -> Self:
        """Puts one op in every place where these ops occur.

        :param ops: list of op
        :param type: op type
        :param sizes: settings
        """
        return self._edited("replace_all", {"ops": ops, "type": type, "sizes": sizes})

    def replace_all_with(self, ops: Several | None = None, replacement: Other | None = None) -> Self:
        """Puts a model's graph in every place where these ops occur.

        :param ops: list of op
        :param replacement: model
        """
        return self._edited("replace_all_with", {"ops": ops, "replacement": replacement})

    def bypass(self, ops: Several | None = None) -> Self:
        """Leads the flow around ops, or through them again.

        :param ops: list of op
        """
        return self._edited("bypass", {"ops": ops})

    def mark_output(self, tensor: Target | None = None) -> Self:
        """Makes a tensor an output of its graph.

        :param tensor: tensor
        """
        return self._edited("mark_output", {"tensor": tensor})

    def mark_input(self, tensor: Target | None = None) -> Self:
        """Cuts a tensor off from its op, and has each run give it.

        :param tensor: tensor
        """
        return self._edited("mark_input", {"tensor": tensor})

    def fix(self, op: Target | None = None, label: str | float | None = None) -> Self:
        """Mends an op's problem by the fix with that label.

        :param op: op
        :param label: text
        """
        return self._edited("fix", {"op": op, "label": label})

    def fix_all(self, label: str | float | None = None) -> Self:
        """Applies every fix with that label, also to the problems that this uncovers.

        :param label: text
        """
        return self._edited("fix_all", {"label": label})

    def move(self, positions: Pairs | None = None) -> Self:
        """Places boxes and notes by hand.

        :param positions: list of part and settings
        """
        return self._edited("move", {"positions": positions})

    def arrange(self, graph: Target | None = None) -> Self:
        """Hands a graph's boxes back to the automatic layout.

        :param graph: graph
        """
        return self._edited("arrange", {"graph": graph})

    def add_note(self, graph: Target | None = None, position: Settings | None = None, text: str | float | None = None) -> Self:
        """Writes a note on the canvas.

        :param graph: graph
        :param position: settings
        :param text: text
        """
        return self._edited("add_note", {"graph": graph, "position": position, "text": text})

    def add_frame(self, parts: Several | None = None, title: str | float | None = None) -> Self:
        """Draws a titled frame around ops.

        :param parts: list of part
        :param title: text
        """
        return self._edited("add_frame", {"parts": parts, "title": title})

    def set_note(self, note: Target | None = None, text: str | float | None = None) -> Self:
        """Changes the words of a note or a frame.

        :param note: part
        :param text: text
        """
        return self._edited("set_note", {"note": note, "text": text})

    def rename_op(self, op: Target | None = None, name: str | float | None = None) -> Self:
        """Gives an op another name.

        :param op: op
        :param name: text
        """
        return self._edited("rename_op", {"op": op, "name": name})

    def rename_tensor(self, tensor: Target | None = None, name: str | float | None = None) -> Self:
        """Gives a tensor another name.

        :param tensor: tensor
        :param name: text
        """
        return self._edited("rename_tensor", {"tensor": tensor, "name": name})

    def set_tags(self, part: Target | None = None, tags: str | float | None = None) -> Self:
        """Tags an op or a tensor, with commas between the tags.

        :param part: part
        :param tags: text
        """
        return self._edited("set_tags", {"part": part, "tags": tags})

    def set_attribute(self, op: Target | None = None, name: str | float | None = None, value: str | float | None = None) -> Self:
        """Sets an attribute as typed. No text removes it.

        :param op: op
        :param name: text
        :param value: text
        """
        return self._edited("set_attribute", {"op": op, "name": name, "value": value})

    def set_result_count(self, op: Target | None = None, count: int | None = None) -> Self:
        """Says how many results an op such as Split gives.

        :param op: op
        :param count: integer
        """
        return self._edited("set_result_count", {"op": op, "count": count})

    def set_layer_width(self, op: Target | None = None, width: int | None = None) -> Self:
        """Gives a layer so many filters or outputs, with fresh weights.

        :param op: op
        :param width: integer
        """
        return self._edited("set_layer_width", {"op": op, "width": width})

    def set_constant(self, operand: Operand | None = None, value: str | float | None = None) -> Self:
        """Gives an operand a constant as typed. No text leaves it out.

        :param operand: operand
        :param value: text
        """
        return self._edited("set_constant", {"operand": operand, "value": value})

    def set_shape(self, tensor: Target | None = None, shape: str | float | None = None) -> Self:
        """Sets the shape of an input or of weights, as typed.

        :param tensor: tensor
        :param shape: text
        """
        return self._edited("set_shape", {"tensor": tensor, "shape": shape})

    def set_element_type(self, tensor: Target | None = None, type: str | None = None) -> Self:
        """Sets the element type of an input or of weights.

        :param tensor: tensor
        :param type: choice
        """
        return self._edited("set_element_type", {"tensor": tensor, "type": type})

    def set_elements(self, weights: Target | None = None, value: str | float | None = None) -> Self:
        """Sets the elements of weights or a constant, as typed.

        :param weights: tensor
        :param value: text
        """
        return self._edited("set_elements", {"weights": weights, "value": value})

    def import_weights(self, weights: Target | None = None, elements: Elements | None = None) -> Self:
        """Replaces weights with an array, or a file's, of their shape.

        :param weights: tensor
        :param elements: array
        """
        return self._edited("import_weights", {"weights": weights, "elements": elements})

    def set_initialiser(self, weights: Target | None = None, initialiser: Settings | None = None) -> Self:
        """Makes weights anew, by a kind, a seed or a constant.

        :param weights: tensor
        :param initialiser: settings
        """
        return self._edited("set_initialiser", {"weights": weights, "initialiser": initialiser})

    def set_trainable(self, weights: Target | None = None, trainable: bool | None = None) -> Self:
        """Says whether weights count as a parameter.

        :param weights: tensor
        :param trainable: flag
        """
        return self._edited("set_trainable", {"weights": weights, "trainable": trainable})

    def set_labels(self, tensor: Target | None = None, labels: Several | None = None) -> Self:
        """Names the classes or features along a tensor's last axis.

        :param tensor: tensor
        :param labels: list of text
        """
        return self._edited("set_labels", {"tensor": tensor, "labels": labels})

    def set_place(self, part: Target | None = None, place: int | None = None) -> Self:
        """Moves an input or an output in its graph's list, from 0.

        :param part: part
        :param place: integer
        """
        return self._edited("set_place", {"part": part, "place": place})

    def set_input_size(self, input: Target | None = None, axis: int | None = None, size: str | float | None = None) -> Self:
        """Puts a number or a name in place of one size of an input.

        :param input: tensor
        :param axis: integer
        :param size: text
        """
        return self._edited("set_input_size", {"input": input, "axis": axis, "size": size})

    def make_batch_dynamic(self, input: Target | None = None) -> Self:
        """Opens an input's first size, and frees the ops that hold it.

        :param input: tensor
        """
        return self._edited("make_batch_dynamic", {"input": input})

    def set_fixed_value(self, input: Target | None = None, value: str | float | None = None) -> Self:
        """Gives an input the value that it has in runs that give it none.

        :param input: tensor
        :param value: text
        """
        return self._edited("set_fixed_value", {"input": input, "value": value})

    def set_symbol(self, name: str | float | None = None, settings: Settings | None = None) -> Self:
        """Changes a named size's range, or its value in previews.

        :param name: text
        :param settings: settings
        """
        return self._edited("set_symbol", {"name": name, "settings": settings})

    def set_description(self, field: str | float | None = None, value: str | float | None = None) -> Self:
        """Sets the model's producer, producer_version or documentation.

        :param field: text
        :param value: text
        """
        return self._edited("set_description", {"field": field, "value": value})

    def set_metadata(self, key: str | float | None = None, value: str | float | None = None) -> Self:
        """Sets an entry of the model's metadata. No text removes it.

        :param key: text
        :param value: text
        """
        return self._edited("set_metadata", {"key": key, "value": value})

    def rename_symbol(self, name: str | float | None = None, new_name: str | float | None = None) -> Self:
        """Gives a size of the inputs another name.

        :param name: text
        :param new_name: text
        """
        return self._edited("rename_symbol", {"name": name, "new_name": new_name})

    def simplify(self) -> Self:
        """Folds constants, and removes identities, duplicates and unused ops."""
        return self._edited("simplify", {})

    def remove_unused(self) -> Self:
        """Removes the ops, weights and functions that no output depends on."""
        return self._edited("remove_unused", {})

    def extract(self, inputs: Several | None = None, outputs: Several | None = None) -> Self:
        """Keeps only what computes some tensors, or the outputs, from some others.

        :param inputs: list of tensor
        :param outputs: list of tensor
        """
        return self._edited("extract", {"inputs": inputs, "outputs": outputs})

    def merge(self, other: Other | None = None, joins_equal_names: bool | None = None, feeds: Pairs | None = None) -> Self:
        """Adds another model's ops, weights and outputs, and feeds its inputs by name.

        :param other: model
        :param joins_equal_names: flag
        :param feeds: list of text and text
        """
        return self._edited("merge", {"other": other, "joins_equal_names": joins_equal_names, "feeds": feeds})

    def change_opset(self, opset: int | None = None) -> Self:
        """Says the same in another version of ONNX's ops.

        :param opset: integer
        """
        return self._edited("change_opset", {"opset": opset})

    def keep_in_float32(self, ops: Several | None = None) -> Self:
        """Has half-precision ops compute in float32.

        :param ops: list of op
        """
        return self._edited("keep_in_float32", {"ops": ops})

    def quantize(self, to: str | None = None, data: Settings | None = None, keep: Several | None = None, min_sqnr: float | None = None) -> Self:
        """Converts to float16, int8 or int4, calibrated on examples. Some ops, or the fewest layers that it takes to reach an SQNR, stay as they are.

        :param to: choice
        :param data: settings
        :param keep: list of op
        :param min_sqnr: optional number
        """
        return self._edited("quantize", {"to": to, "data": data, "keep": keep, "min_sqnr": min_sqnr})

    def outline(self, graph: Target | None = None, threshold: float | None = None, for_device: bool | None = None) -> Self:
        """Stores each repeated block that passes the threshold once, as a function.

        :param graph: graph
        :param threshold: optional number
        :param for_device: flag
        """
        return self._edited("outline", {"graph": graph, "threshold": threshold, "for_device": for_device})

    def make_function(self, ops: Several | None = None, name: str | float | None = None) -> Self:
        """Makes ops one call of a new function.

        :param ops: list of op
        :param name: text
        """
        return self._edited("make_function", {"ops": ops, "name": name})

    def make_function_of_all(self, instances: Several | None = None, name: str | float | None = None) -> Self:
        """Makes each instance of a block a call of one new function.

        :param instances: list of list of op
        :param name: text
        """
        return self._edited("make_function_of_all", {"instances": instances, "name": name})

    def inline(self, calls: Several | None = None) -> Self:
        """Puts the function's ops in the place of each call.

        :param calls: list of op
        """
        return self._edited("inline", {"calls": calls})

    def inline_all(self) -> Self:
        """Expands every call, and removes the functions."""
        return self._edited("inline_all", {})

    def detach(self, call: Target | None = None) -> Self:
        """Gives a call a function of its own.

        :param call: op
        """
        return self._edited("detach", {"call": call})

    def rename_function(self, call: Target | None = None, name: str | float | None = None) -> Self:
        """Renames the function of a call.

        :param call: op
        :param name: text
        """
        return self._edited("rename_function", {"call": call, "name": name})

    def make_if(self, ops: Several | None = None, otherwise: Pairs | None = None) -> Self:
        """Moves ops into a branch of an If. The other gives these tensors, or zeros.

        :param ops: list of op
        :param otherwise: list of tensor and tensor
        """
        return self._edited("make_if", {"ops": ops, "otherwise": otherwise})

    def make_loop(self, ops: Several | None = None, trips: int | None = None) -> Self:
        """Moves ops into the body of a Loop.

        :param ops: list of op
        :param trips: integer
        """
        return self._edited("make_loop", {"ops": ops, "trips": trips})

    def make_scan(self, ops: Several | None = None) -> Self:
        """Runs ops on one item of the first axis at a time.

        :param ops: list of op
        """
        return self._edited("make_scan", {"ops": ops})

    def set_policy(self, policy: str | None = None) -> Self:
        """Says how the order of execution is chosen.

        :param policy: choice
        """
        return self._edited("set_policy", {"policy": policy})

    def set_order(self, order: Several | None = None) -> Self:
        """Makes this order of all ops that of the file.

        :param order: list of op
        """
        return self._edited("set_order", {"order": order})

    def add_rule(self, earlier: Target | None = None, later: Target | None = None, tied: bool | None = None) -> Self:
        """Has one op run before another; if tied, directly before.

        :param earlier: op
        :param later: op
        :param tied: flag
        """
        return self._edited("add_rule", {"earlier": earlier, "later": later, "tied": tied})

    def remove_rule(self, earlier: Target | None = None, later: Target | None = None) -> Self:
        """Removes the rule between two ops.

        :param earlier: op
        :param later: op
        """
        return self._edited("remove_rule", {"earlier": earlier, "later": later})

    def freeze_order(self, order: Several | None = None) -> Self:
        """Adds the rules that leave this order the only one.

        :param order: list of op
        """
        return self._edited("freeze_order", {"order": order})

    def set_priority(self, ops: Several | None = None, priority: float | None = None) -> Self:
        """Of the ready ops, the one with the highest priority runs first.

        :param ops: list of op
        :param priority: optional number
        """
        return self._edited("set_priority", {"ops": ops, "priority": priority})

    def set_phase(self, ops: Several | None = None, phase: int | None = None) -> Self:
        """Has ops run after all of a lower execution phase.

        :param ops: list of op
        :param phase: optional integer
        """
        return self._edited("set_phase", {"ops": ops, "phase": phase})

    def set_stage(self, ops: Several | None = None, stage: int | None = None) -> Self:
        """Has ops run after all of a lower pipeline stage.

        :param ops: list of op
        :param stage: optional integer
        """
        return self._edited("set_stage", {"ops": ops, "stage": stage})

    def set_pinned(self, ops: Several | None = None, pinned: bool | None = None) -> Self:
        """Keeps ops at their steps in the file's order.

        :param ops: list of op
        :param pinned: flag
        """
        return self._edited("set_pinned", {"ops": ops, "pinned": pinned})

    def clear_marks(self, ops: Several | None = None) -> Self:
        """Takes away ops' pins, priorities, phases and stages.

        :param ops: list of op
        """
        return self._edited("clear_marks", {"ops": ops})

    def clear_ordering(self) -> Self:
        """Takes away every rule, pin, priority, phase and stage."""
        return self._edited("clear_ordering", {})

    def set_training(self, settings: Settings | None = None) -> Self:
        """Changes the loss, the optimiser, the rate or another setting.

        :param settings: settings
        """
        return self._edited("set_training", {"settings": settings})

    def use_data(self, source: Settings | None = None, form: Settings | None = None) -> Self:
        """Makes a data set the model's, and fits its input to examples of this form.

        :param source: settings
        :param form: settings
        """
        return self._edited("use_data", {"source": source, "form": form})

    def fit_to_data(self, form: Settings | None = None) -> Self:
        """Fits the input, the embedding and the last layer to examples of this form.

        :param form: settings
        """
        return self._edited("fit_to_data", {"form": form})

    def fine_tune(self, form: Settings | None = None) -> Self:
        """Freezes all but the last dense layer, and fits that to examples of this form.

        :param form: settings
        """
        return self._edited("fine_tune", {"form": form})

    def add_starting_network(self, form: Settings | None = None) -> Self:
        """Replaces the graph by a small network for examples of this form.

        :param form: settings
        """
        return self._edited("add_starting_network", {"form": form})

    def start_afresh(self) -> Self:
        """Draws anew the weights that were made here, and that a kept run has."""
        return self._edited("start_afresh", {})

    def keep_run(self, record: Settings | None = None, trained: Other | None = None) -> Self:
        """Keeps the model, or the one that is given, among the document's runs.

        :param record: settings
        :param trained: optional model
        """
        return self._edited("keep_run", {"record": record, "trained": trained})

    def go_back_to_run(self, number: int | None = None) -> Self:
        """Takes the graph, the weights and the settings of a kept run.

        :param number: integer
        """
        return self._edited("go_back_to_run", {"number": number})

    def forget_run(self, number: int | None = None) -> Self:
        """Removes a kept run.

        :param number: integer
        """
        return self._edited("forget_run", {"number": number})

    def attach_file(self, name: str | float | None = None, bytes: Elements | None = None) -> Self:
        """Keeps a file's bytes in the document, for its lesson to show.

        :param name: text
        :param bytes: array
        """
        return self._edited("attach_file", {"name": name, "bytes": bytes})

    def set_loss(self, tensor: Target | None = None, is_loss: bool | None = None) -> Self:
        """Starts the backward pass at a tensor.

        :param tensor: tensor
        :param is_loss: flag
        """
        return self._edited("set_loss", {"tensor": tensor, "is_loss": is_loss})

    def set_stops_gradient(self, tensor: Target | None = None, stops: bool | None = None) -> Self:
        """Lets no gradient through a tensor.

        :param tensor: tensor
        :param stops: flag
        """
        return self._edited("set_stops_gradient", {"tensor": tensor, "stops": stops})

    def set_frozen(self, tensors: Several | None = None, frozen: bool | None = None) -> Self:
        """Has training leave weights as they are.

        :param tensors: list of tensor
        :param frozen: flag
        """
        return self._edited("set_frozen", {"tensors": tensors, "frozen": frozen})

    def set_recomputed(self, ops: Several | None = None, recomputed: bool | None = None) -> Self:
        """Has the backward pass compute ops' results again, or always keep them.

        :param ops: list of op
        :param recomputed: optional flag
        """
        return self._edited("set_recomputed", {"ops": ops, "recomputed": recomputed})

    def set_learned(self, weights: Pairs | None = None, labels: Pairs | None = None, columns: Pairs | None = None) -> Self:
        """Takes the weights and labels that training has reached.

        :param weights: list of tensor and array
        :param labels: list of tensor and list of text
        :param columns: optional list of tensor and list of settings
        """
        return self._edited("set_learned", {"weights": weights, "labels": labels, "columns": columns})

    def take_weights(self, weights: Pairs | None = None) -> Self:
        """Gives weights other elements of the same type and shape.

        :param weights: list of tensor and array
        """
        return self._edited("take_weights", {"weights": weights})

    def set_ipus(self, settings: Settings | None = None) -> Self:
        """Changes the chip, the number of IPUs or another setting.

        :param settings: settings
        """
        return self._edited("set_ipus", {"settings": settings})

    def place_on_ipu(self, ops: Several | None = None, ipu: int | None = None) -> Self:
        """Puts ops on an IPU or, without one, leaves them to the sharding.

        :param ops: list of op
        :param ipu: optional integer
        """
        return self._edited("place_on_ipu", {"ops": ops, "ipu": ipu})

    def keep_placement(self, ipus: Pairs | None = None) -> Self:
        """Fixes each of these ops on its IPU.

        :param ipus: list of op and integer
        """
        return self._edited("keep_placement", {"ipus": ipus})

    def shard(self) -> Self:
        """Forgets the IPUs that were chosen by hand."""
        return self._edited("shard", {})

    def set_memory_proportion(self, ops: Several | None = None, share: float | None = None) -> Self:
        """Gives products a share of a tile of their own for temporaries.

        :param ops: list of op
        :param share: optional number
        """
        return self._edited("set_memory_proportion", {"ops": ops, "share": share})

    def set_partials(self, ops: Several | None = None, partials: str | None = None) -> Self:
        """Gives products a type of their own to sum float16 operands in.

        :param ops: list of op
        :param partials: optional choice
        """
        return self._edited("set_partials", {"ops": ops, "partials": partials})

    def set_lesson(self, lesson: Settings | None = None) -> Self:
        """Replaces the lesson. Without steps, it is removed.

        :param lesson: settings
        """
        return self._edited("set_lesson", {"lesson": lesson})
