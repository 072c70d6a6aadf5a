// With its validator on, Swagger UI would send this server's address to another site.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", deepLinking: true, validatorUrl: null });
