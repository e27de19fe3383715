<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="6.0" metadata-complete="true">
  <absolute-ordering/>
  <servlet><servlet-name>held</servlet-name><servlet-class>com.acme.Held</servlet-class></servlet>
  <servlet-mapping><servlet-name>held</servlet-name><url-pattern>/*</url-pattern></servlet-mapping>
</web-app>
