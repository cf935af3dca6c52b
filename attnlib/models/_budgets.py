"""Which head of a running model gets how many keys."""

import json
import re
from numbers import Real
from typing import Any

import numpy as np

from attnlib._validation import Array, count
from attnlib.heads.selection import METHODS, one_method
from attnlib.models._call import Call, layer_numbers, model_size


class Budgets:
    """The arguments n_keys, method and keep of limit_keys, with a table's defaults."""

    def __init__(self, model: Any, n_keys: Any, method: str | None, keep: Any) -> None:
        self.model, self.common = model, None
        self.entries: dict[tuple[int, int], int] = {}
        self.names: dict[int, Any] = {}  # of each layer, if a table has them
        self.sizes: dict[int, Any] = {}  # likewise, of its model
        self.n_heads: dict[int, int] = {}
        # The number of each module's first call in a run, its second, and so on.
        self.layers: dict[tuple[Any, int], int] = {}
        labels = getattr(n_keys, "columns", [getattr(n_keys, "name", None)])
        rules = [x for x in map(_tidy, labels) if x in METHODS]
        default = rules[0] if len(rules) == 1 else "weighted"
        self.method = default if method is None else one_method(method)
        self.keep = () if keep is None else keep
        if hasattr(n_keys, "columns"):
            entries = self._read_table(n_keys.rename(columns=_tidy), keep is None)
        elif hasattr(n_keys, "items"):
            entries = list(n_keys.items())
        else:
            self.common, entries = count("n_keys", n_keys), []
        for place, n in entries:
            pair = isinstance(place, tuple) and len(place) == 2
            if not pair or not all(isinstance(x, Real) for x in place):
                raise ValueError(
                    f"n_keys must name heads by (layer, index); got {place}"
                )
            layer, index = (count("a layer or index in n_keys", x, 0) for x in place)
            if (layer, index) in self.entries:
                raise ValueError(f"n_keys has head {layer, index} twice: choose one")
            self.entries[layer, index] = count(f"n_keys for head {layer, index}", n)
        self.unmatched = set(self.entries)

    def _read_table(self, table: Any, with_keep: bool) -> list[Any]:
        table = table if "layer" in table else table.reset_index()
        if missing := [x for x in ("layer", "index", self.method) if x not in table]:
            raise ValueError(
                f"n_keys lacks the columns {missing}, and has {list(table)}. Pass the "
                "table from compare_budgets, and one of its rules as method"
            )
        table = table.dropna(how="all", subset=["layer", "index", self.method])
        if table.empty:
            raise ValueError("n_keys is a table without rows")
        for label, known in ("name", self.names), ("model", self.sizes):
            if label in table:
                known.update(table.set_index("layer")[label].dropna().to_dict())
        if with_keep and "keep" in table:
            self.keep = _read_keep(table["keep"])
        places = zip(table["layer"], table["index"], strict=True)
        return list(zip(places, table[self.method], strict=True))

    def of(self, call: Call) -> Array | None:
        """Return the budget of each head, as (heads, 1, 1), or None if none has one."""
        if call.obstacle:
            if self.common or self._layer(call) in {x for x, _ in self.entries}:
                raise ValueError(
                    f"{call.obstacle}. To let it read all its keys, give n_keys as a "
                    "table or a mapping without this layer"
                )
            return None
        n_heads, most = call.q.shape[1], call.k.shape[2]
        if self.common:
            return np.full((n_heads, 1, 1), min(self.common, most))
        layer = self._layer(call)
        if self.n_heads.setdefault(layer, n_heads) != n_heads:
            raise ValueError(
                f"{call.name} regroups its heads, so n_keys cannot name them"
            )
        places = [(layer, index) for index in range(n_heads)]
        if self.entries.keys().isdisjoint(places):
            return None
        self.unmatched.difference_update(places)
        budgets = [min(self.entries.get(place, most), most) for place in places]
        return np.reshape(budgets, (-1, 1, 1))

    def require_all_matched(self, *_: Any) -> None:
        """Refuse entries for heads that the model has turned out not to have."""
        if self.layers and self.unmatched:
            raise ValueError(
                f"n_keys has {len(self.unmatched)} entries that match no head, such as "
                f"{min(self.unmatched)}; the layers are {sorted(self.layers.values())}"
            )

    def _layer(self, call: Call) -> int:
        """Return the number that capture_heads gives, and hold it for later runs."""
        run, whole = call.run, call.run.stack[0].module is self.model
        own = [*run.attended.values(), call.number]
        *earlier, layer = numbers = layer_numbers(own)
        if whole and not earlier:
            run.on_return.append(self.require_all_matched)
        if call.place in self.layers:
            if whole or (call.module, 1) not in self.layers:
                return self.layers[call.place]
        elif (
            (whole or numbers == own)
            and layer not in self.layers.values()
            and earlier == [self.layers[place] for place in run.attended]
        ):
            self._require_same(layer, call)
            return self.layers.setdefault(call.place, layer)
        raise ValueError(
            f"cannot tell which layer of n_keys {call.name} is. Give limit_keys the "
            "module that you captured, and call it as model(...), on such inputs"
        )

    def _require_same(self, layer: int, call: Call) -> None:
        """Refuse a table whose layer has another name, or a model of another size."""
        name, listed = call.name, self.names.get(layer, call.name)
        if isinstance(listed, Real) and re.fullmatch(r"\d+(\.\d+)?", name):
            listed = name if float(name) == listed else listed  # as read_csv reads "1"
        listed = str(listed).strip()
        # Either may have been taken inside a wrapper.
        fits = f".{name}".endswith(f".{listed}") or listed.endswith(f".{name}")
        if not fits and listed != type(call.module).__name__:
            raise ValueError(
                f"layer {layer} is {listed} in n_keys, but {name} in this run. A table "
                "holds only for the model that was captured, on such inputs"
            )
        if layer in self.sizes and not call.obstacle:
            size = model_size(self.model, name, call.q.shape[1])
            if _tidy(self.sizes[layer]) != size:
                raise ValueError(
                    f"n_keys is the table of a model with {self.sizes[layer]}, and "
                    f"this one has {size}"
                )


def _tidy(label: Any) -> str:
    return str(label).strip().lower()


def _read_keep(column: Any) -> Any:
    """Return the positions that every row of a table gives as text, such as [0, -1]."""
    try:
        (keep,) = {tuple(json.loads(text)) for text in column}
    except (TypeError, ValueError):
        raise ValueError(
            "the column keep of n_keys must have the same list in every row, such as "
            f"[0]; got {sorted(set(map(str, column)))}. Or pass keep yourself"
        ) from None
    return keep
