"""ImageNet weights from huggingface.co, pinned by revision and SHA-256."""

from pathlib import Path
from typing import NamedTuple

from particlelab.core.errors import InputError
from particlelab.core.files import hash_file


class PretrainedWeights(NamedTuple):
    """The ``model.safetensors`` of one revision of a repository."""

    repository: str
    revision: str
    sha256: str

    def fetch_file(self) -> Path:
        """Return the verified file, from the local cache or else from the hub."""
        import huggingface_hub

        try:  # The client retries and resumes, and needs no connection for a cached revision.
            name = huggingface_hub.hf_hub_download(
                self.repository, "model.safetensors", revision=self.revision
            )
        except Exception as error:  # The client's exceptions have no common base class.
            raise InputError(
                f"Couldn't fetch the ImageNet weights {self.repository} from huggingface.co "
                f"({error}). Connect once, or copy another machine's Hugging Face cache and set "
                "HF_HOME to it."
            ) from None
        path = Path(name).resolve()
        if (actual := hash_file(path)) != self.sha256:
            raise InputError(
                f"The ImageNet weights {self.repository} have SHA-256 {actual}, and "
                f"{self.sha256} is expected. Delete {path} to download them again."
            )
        return Path(name)
