method_name: cellar
audience: consul.io
