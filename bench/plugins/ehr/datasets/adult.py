"""Adult (Becker and Kohavi; UCI, CC BY 4.0), in the cut and with the hierarchies of the ARX project (Apache-2.0)."""

from bench.core.data import DataFile
from bench.core.declare import declare
from bench.plugins.ehr.data.microdata import Microdata, read_hierarchy
from bench.plugins.ehr.data.tables import read_table

_ARX = "https://raw.githubusercontent.com/arx-deidentifier/arx/master/data"
_TABLE = DataFile(
    "ehr/adult/adult.csv.gz",
    "c700df9304fbf3c4d4db5938bffc510561bd4a2dfad285a3feef9a20619391c5",
    f"{_ARX}/adult.csv",
    copies=("bd4d9c874c095ac7e770719d663c3536128f5a6e39fad5908cab6a2e6c5ed075",),
)
_HIERARCHIES = {
    name: DataFile(f"ehr/adult/hierarchies/adult_hierarchy_{name}.csv", sha256, f"{_ARX}/adult_hierarchy_{name}.csv")
    for name, sha256 in {
        "sex": "537d23f7b6969b916b5a5490eb1b32c273fefdc62ca050a7a813e23bbf3b78b2",
        "age": "463f35372e8b1ad31fc624eb73c5da9297878a044ae5d61038eaf7b431ac55ca",
        "race": "df11abf41fa0669455adc9c9f9fa88663afa0cee8327684ecca861cd32dc4209",
        "marital-status": "3e7ba2c4a5cd4fec059b4e3a2c57fce6e7c34a20daee1e624990ddd7beba85e5",
        "education": "f22e5ee519c28b05538d4e5ddea0fbee5f0017fefb3abab3fa02272325bf9ce5",
        "native-country": "696d3b53973311c096b33f98bb56e526016910b1a1cd5a1e904cb799d1077023",
        "workclass": "106f420349bf0071dbb25371795a78799edf24a64c3424619d563c3990ee8d02",
    }.items()
}


@declare(files=[_TABLE, *_HIERARCHIES.values()])
def adult() -> Microdata:
    """30,162 adults of the US census: seven quasi-identifiers, occupation as the secret, salary as the target."""
    frame = read_table(_TABLE.fetch()).frame.reset_index(drop=True)
    hierarchies = {name: read_hierarchy(file.fetch()) for name, file in _HIERARCHIES.items()}
    return Microdata(frame, tuple(_HIERARCHIES), "occupation", "salary-class", hierarchies=hierarchies)
